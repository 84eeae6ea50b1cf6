#include "jvm/jdk/direct_memory.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <thread>

#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/binary/region/lasting_region.h"

namespace cheri_jni::jdk {
namespace {

// The JDK's own functions. None uses its second argument.
std::atomic<jlong (*)(JNIEnv*, jobject, jlong)> jdk_allocate;
std::atomic<jlong (*)(JNIEnv*, jobject, jlong, jlong)> jdk_reallocate;
std::atomic<void (*)(JNIEnv*, jobject, jlong)> jdk_free;
std::atomic<jlong (*)(JNIEnv*, jobject, jint, jlong, jlong, jboolean)> jdk_map_channel;
std::atomic<jlong (*)(JNIEnv*, jobject, jobject, jint, jlong, jlong, jboolean)> jdk_map_descriptor;
std::atomic<jint (*)(JNIEnv*, jobject, jlong, jlong)> jdk_unmap;

int (*handle_in_jvm)(int, siginfo_t*, void*, int);

std::atomic<bool> shares_buffers = false;
std::atomic<std::shared_ptr<binary::LastingRegion> (*)(JNIEnv*)> pool_chooser = nullptr;

// Every allocation of the application's passes through here. The C library gives each thread's small blocks a 64 MiB
// region of their own, so shards by region seldom share a lock. A block is in the shard of each region that it spans.
class MemoryMap {
 public:
  void add(const std::shared_ptr<DirectMemory>& memory) {
    for_each_shard(*memory, [&](Shard& shard) { shard.blocks.insert_or_assign(memory->start(), memory); });
  }

  std::shared_ptr<DirectMemory> containing(std::uintptr_t address) {
    Shard& shard = shards_[(address >> kRegionBits) % shards_.size()];
    const std::lock_guard lock(shard.mutex);
    const auto after = shard.blocks.upper_bound(address);
    return after == shard.blocks.begin() ? nullptr : std::prev(after)->second;
  }

  std::shared_ptr<DirectMemory> take(std::uintptr_t start) {
    std::shared_ptr<DirectMemory> memory = containing(start);
    if (!memory || memory->start() != start) {
      return nullptr;
    }
    for_each_shard(*memory, [&](Shard& shard) { shard.blocks.erase(start); });
    return memory;
  }

 private:
  static constexpr unsigned kRegionBits = 26;

  struct alignas(64) Shard {
    std::mutex mutex;
    std::map<std::uintptr_t, std::shared_ptr<DirectMemory>> blocks;
  };

  template <typename Action>
  void for_each_shard(const DirectMemory& memory, const Action& action) {
    const std::size_t first = memory.start() >> kRegionBits;
    const std::size_t last = std::min((memory.start() + memory.size()) >> kRegionBits, first + shards_.size() - 1);
    for (std::size_t region = first; region <= last; ++region) {
      Shard& shard = shards_[region % shards_.size()];
      const std::lock_guard lock(shard.mutex);
      action(shard);
    }
  }

  std::array<Shard, 61> shards_;
};

struct DeferredFree {
  jlong start;
  jlong size;
  bool is_mapping;
};

struct MemoryState {
  MemoryMap map;
  std::mutex deferred_mutex;
  std::vector<DeferredFree> deferred;
  std::atomic<bool> has_deferred = false;
};

// Never destroyed: Java threads go on freeing while the process exits.
MemoryState& memory_state() {
  static auto* const state = new MemoryState;
  return *state;
}

// Memory that goes unrecorded for want of memory is treated as not the JDK's: see DirectBuffer.
jlong record_memory(jlong start, jlong size, bool is_mapping) noexcept {
  try {
    if (start > 0) {
      memory_state().map.add(std::make_shared<DirectMemory>(start, size, is_mapping, DirectMemory::Source{}));
    }
  } catch (const std::bad_alloc&) {
    memory_state().map.take(start);
  }
  return start;
}

// Gives 0 if it cannot be recorded, and then frees it.
jlong record_own_memory(const void* address, jlong size, DirectMemory::Source source) noexcept {
  const auto start = reinterpret_cast<std::uintptr_t>(address);
  try {
    memory_state().map.add(std::make_shared<DirectMemory>(start, size, false, std::move(source)));
    return static_cast<jlong>(start);
  } catch (const std::bad_alloc&) {
    memory_state().map.take(start);
    return 0;
  }
}

// Says whether the caller is to have the JDK free the memory. Once out of the map, memory gains no new users.
bool retire_memory(JNIEnv* env, std::shared_ptr<DirectMemory> memory) {
  if (memory.use_count() <= 1) {
    return !memory || memory->is_from_jdk();
  }
  memory->free_later();
  memory.reset();
  finish_deferred_frees(env);
  return false;
}

// Only the boot loader's classes count: another loader may define a class of the same name.
std::string boot_class_of(jmethodID method) {
  jclass type = nullptr;
  jobject loader = nullptr;
  char* descriptor = nullptr;
  if (jvm.jvmti->GetMethodDeclaringClass(method, &type) != JVMTI_ERROR_NONE ||
      jvm.jvmti->GetClassLoader(type, &loader) != JVMTI_ERROR_NONE || loader != nullptr ||
      jvm.jvmti->GetClassSignature(type, &descriptor, nullptr) != JVMTI_ERROR_NONE) {
    return "";
  }
  return take_jvmti_string(descriptor);
}

// Not the JDK's own temporary buffers, which no library sees. Nor raw memory, which native code may pass to `free`, or
// the small blocks of arenas, which come and go quickly.
bool is_for_applications_buffer(JNIEnv* env, jlong size) {
  constexpr jlong kLargeSegment = 64 << 10;
  static std::atomic<jmethodID> last_other_caller = nullptr;
  // After Unsafe's two frames come the buffer's constructor, allocateDirect and its caller.
  std::array<jvmtiFrameInfo, 3> frames{};
  jint count = 0;
  if (jvm.jvmti->GetStackTrace(nullptr, 2, frames.size(), frames.data(), &count) != JVMTI_ERROR_NONE || count == 0 ||
      (size < kLargeSegment && frames[0].method == last_other_caller) || env->PushLocalFrame(4) != JNI_OK) {
    return false;
  }
  const std::string caller = boot_class_of(frames[0].method);
  bool is_wanted = size >= kLargeSegment && caller.starts_with("Ljdk/internal/foreign/");
  if (caller == "Ljava/nio/DirectByteBuffer;") {
    is_wanted = count < 3 || !boot_class_of(frames[2].method).starts_with("Lsun/nio/");
  } else {
    last_other_caller = frames[0].method;
  }
  env->PopLocalFrame(nullptr);
  return is_wanted;
}

// Gives 0 if it is to come from the JDK.
jlong allocate_shareable(JNIEnv* env, jlong size) noexcept {
  try {
    if (!shares_buffers || !binary::ShareableMemory::is_available(size) || !is_for_applications_buffer(env, size)) {
      return 0;
    }
    std::shared_ptr<binary::ShareableMemory> memory = binary::ShareableMemory::allocate(size);
    const void* address = memory ? memory->bytes().data() : nullptr;
    return memory ? record_own_memory(address, size, {std::move(memory), nullptr, nullptr}) : 0;
  } catch (const std::exception&) {
    return 0;
  }
}

// Gives 0, and logs why, if the pool is full.
jlong allocate_in(binary::LastingRegion& region, jlong size) {
  try {
    std::shared_ptr<std::byte> block = region.allocate(size);
    if (!block && !collect_until([&] { return (block = region.allocate(size)) != nullptr; })) {
      region.log_full_pool(size);
      return 0;
    }
    const void* address = block.get();
    return record_own_memory(address, size, {nullptr, std::move(block), region.shared_from_this()});
  } catch (const std::bad_alloc&) {
    return 0;
  }
}

jlong wrap_allocate(JNIEnv* env, jobject unsafe, jlong size) {
  const auto choose = pool_chooser.load();
  if (const std::shared_ptr<binary::LastingRegion> region = choose != nullptr ? choose(env) : nullptr) {
    if (const jlong start = allocate_in(*region, size); start != 0 || region->has_had_instance()) {
      return start;
    }
  }
  const jlong shareable = allocate_shareable(env, size);
  return shareable != 0 ? shareable : record_memory(jdk_allocate.load()(env, unsafe, size), size, false);
}

// A sandbox can talk its Java half into freeing a block of the pool that a cleaner will free again.
bool is_region_address(jlong start) {
  return static_cast<Word>(start) - CHERI_JNI_HEAPS < CHERI_JNI_SHADOWS - CHERI_JNI_HEAPS;
}

void wrap_free(JNIEnv* env, jobject unsafe, jlong start) {
  std::shared_ptr<DirectMemory> memory = memory_state().map.take(start);
  if ((memory || !is_region_address(start)) && retire_memory(env, std::move(memory))) {
    jdk_free.load()(env, unsafe, start);
  }
}

jlong wrap_reallocate(JNIEnv* env, jobject unsafe, jlong start, jlong size) {
  std::shared_ptr<DirectMemory> old = memory_state().map.take(start);
  if (!old && is_region_address(start)) {
    return 0;
  }
  const bool must_copy = old.use_count() > 1 || (old && !old->is_from_jdk());
  const jlong moved = old && old->region() ? allocate_in(*old->region(), size)
                      : must_copy          ? record_memory(jdk_allocate.load()(env, unsafe, size), size, false)
                                  : record_memory(jdk_reallocate.load()(env, unsafe, start, size), size, false);
  if (moved == 0 && old) {
    memory_state().map.add(old);
  } else if (must_copy) {
    std::memcpy(reinterpret_cast<void*>(moved), reinterpret_cast<const void*>(start),
                std::min(old->size(), static_cast<std::size_t>(size)));
    if (retire_memory(env, std::move(old))) {
      jdk_free.load()(env, unsafe, start);
    }
  }
  return moved;
}

// HotSpot turns a SIGBUS in Unsafe, or in a buffer's own methods, into an InternalError.
bool offer_to_hotspot(siginfo_t& details, ucontext_t& context) {
  return handle_in_jvm(SIGBUS, &details, &context, /*abort_if_unrecognized=*/0) != 0;
}

jlong wrap_map_channel(JNIEnv* env, jobject channel, jint protection, jlong offset, jlong size, jboolean synchronous) {
  return record_memory(jdk_map_channel.load()(env, channel, protection, offset, size, synchronous), size, true);
}

jlong wrap_map_descriptor(JNIEnv* env, jobject type, jobject descriptor, jint protection, jlong offset, jlong size,
                          jboolean synchronous) {
  return record_memory(jdk_map_descriptor.load()(env, type, descriptor, protection, offset, size, synchronous), size,
                       true);
}

jint wrap_unmap(JNIEnv* env, jobject type, jlong start, jlong size) {
  return retire_memory(env, memory_state().map.take(start)) ? jdk_unmap.load()(env, type, start, size) : 0;
}

template <typename Function>
void* substitute(std::atomic<Function*>& original, void* address, Function* wrapper) {
  original = reinterpret_cast<Function*>(address);
  return reinterpret_cast<void*>(wrapper);
}

}  // namespace

void* wrap_if_memory_native(jmethodID method, void* address) {
  char* name = nullptr;
  char* descriptor = nullptr;
  if (jvm.jvmti->GetMethodName(method, &name, &descriptor, nullptr) != JVMTI_ERROR_NONE) {
    return address;
  }
  const std::string member = take_jvmti_string(name) + take_jvmti_string(descriptor);
  if (member.find("Memory0(") != std::string::npos && boot_class_of(method) == "Ljdk/internal/misc/Unsafe;") {
    if (member == "allocateMemory0(J)J") {
      handle_in_jvm = reinterpret_cast<decltype(handle_in_jvm)>(dlsym(RTLD_DEFAULT, "JVM_handle_linux_signal"));
      binary::offer_truncations_to(handle_in_jvm != nullptr ? offer_to_hotspot : nullptr);
      return substitute(jdk_allocate, address, wrap_allocate);
    }
    if (member == "reallocateMemory0(JJ)J") {
      return substitute(jdk_reallocate, address, wrap_reallocate);
    }
    if (member == "freeMemory0(J)V") {
      return substitute(jdk_free, address, wrap_free);
    }
  }
  // In FileChannelImpl on JDK 17, and in UnixFileDispatcherImpl on 25.
  if (member.find("map0(") != std::string::npos && boot_class_of(method).starts_with("Lsun/nio/ch/")) {
    if (member == "map0(IJJZ)J") {
      return substitute(jdk_map_channel, address, wrap_map_channel);
    }
    if (member == "map0(Ljava/io/FileDescriptor;IJJZ)J") {
      return substitute(jdk_map_descriptor, address, wrap_map_descriptor);
    }
    if (member == "unmap0(JJ)I") {
      return substitute(jdk_unmap, address, wrap_unmap);
    }
  }
  return address;
}

DirectMemory::~DirectMemory() {
  if (is_freed_ && is_from_jdk()) {
    MemoryState& state = memory_state();
    const std::lock_guard lock(state.deferred_mutex);
    state.deferred.push_back({static_cast<jlong>(start_), static_cast<jlong>(size_), is_mapping_});
    state.has_deferred = true;
  }
}

bool DirectMemory::is_tracked() { return jdk_allocate != nullptr && jdk_reallocate != nullptr && jdk_free != nullptr; }

std::shared_ptr<DirectMemory> DirectMemory::containing(std::uintptr_t start, std::size_t size) {
  std::shared_ptr<DirectMemory> memory = memory_state().map.containing(start);
  return memory && start + size <= memory->start_ + memory->size_ ? memory : nullptr;
}

bool DirectMemory::add_borrower(const std::shared_ptr<Borrower>& borrower) {
  const std::lock_guard lock(mutex_);
  if (borrowers_.size() == borrowers_.capacity()) {
    std::erase_if(borrowers_, [](const std::weak_ptr<Borrower>& each) { return each.expired(); });
    borrowers_.reserve(2 * borrowers_.size());
  }
  borrowers_.push_back(borrower);
  return !is_freed_;
}

void DirectMemory::free_later() {
  std::vector<std::weak_ptr<Borrower>> borrowers;
  {
    const std::lock_guard lock(mutex_);
    is_freed_ = true;
    borrowers.swap(borrowers_);
  }
  for (const std::weak_ptr<Borrower>& each : borrowers) {
    if (const std::shared_ptr<Borrower> borrower = each.lock()) {
      borrower->on_freed();
    }
  }
}

void share_direct_buffers() { shares_buffers.store(true, std::memory_order_relaxed); }

void set_pool_chooser(std::shared_ptr<binary::LastingRegion> (*choose)(JNIEnv*)) { pool_chooser = choose; }

jlong allocate_direct(JNIEnv* env, binary::LastingRegion* region, jlong size) {
  return region != nullptr ? allocate_in(*region, size)
                           : record_memory(jdk_allocate.load()(env, nullptr, size), size, false);
}

bool collect_until(const std::function<bool()>& has_room) {
  jvm.jvmti->ForceGarbageCollection();
  for (std::chrono::milliseconds pause{1}; pause.count() <= 256; pause *= 2) {
    if (has_room()) {
      return true;
    }
    std::this_thread::sleep_for(pause);
  }
  return has_room();
}

void finish_deferred_frees(JNIEnv* env) {
  MemoryState& state = memory_state();
  std::vector<DeferredFree> frees;
  if (state.has_deferred.exchange(false)) {
    const std::lock_guard lock(state.deferred_mutex);
    frees.swap(state.deferred);
  }
  for (const DeferredFree& each : frees) {
    if (each.is_mapping) {
      jdk_unmap.load()(env, nullptr, each.start, each.size);
    } else {
      jdk_free.load()(env, nullptr, each.start);
    }
  }
}

}  // namespace cheri_jni::jdk
