#include "libcheri-jni/arch/x86_64/translated/code_cache.h"

#include <sched.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "libcheri-jni/arch/x86_64/translated/signals.h"
#include "libcheri-jni/support/fence.h"

namespace cheri_jni::translator {
namespace {

constexpr std::size_t kTableEntries = 1 << 16;
constexpr std::size_t kTableSize = kTableEntries * sizeof(std::uintptr_t);
constexpr std::uint32_t kAlignment = 16;
constexpr std::uint32_t kStubSize = 16;
constexpr std::uint32_t kFirstBlock = kGateCount * kGateSize;
constexpr std::uint32_t kRoomForBlock = 128 << 10;  // With its stubs.
constexpr std::size_t kPopulatedPart = 64 << 10;
constexpr std::size_t kPointsForBlock = 1 << 16;
constexpr std::size_t kPlacesForBlock = 1 << 10;

// Code that changes is forgotten in small pieces.
constexpr std::uint64_t kChangingModuleSize = 16 << 10;

template <typename T>
std::uint8_t* put(std::uint8_t* place, std::initializer_list<std::uint8_t> opcode, T value) {
  place = std::ranges::copy(opcode, place).out;
  std::memcpy(place, &value, sizeof value);
  return place + sizeof value;
}

[[noreturn]] void reject(std::string_view reason) {
  throw SetupError(text("a translated block ", reason, ". This is a fault in cheri-jni: please report it."));
}

// The offset in the cache of what the verifier marked so.
std::uint32_t marked(const Verdict& verdict, std::uint32_t origin, std::uint32_t offset, Verdict::Mark mark) {
  const bool can_be_torn = mark == Verdict::kDisplacement && (origin + offset) % kAlignment > kAlignment - 4;
  if (offset >= verdict.marks.size() || (verdict.marks[offset] & mark) == 0 || can_be_torn) {
    reject("names a place that the verifier did not mark");
  }
  return origin + offset;
}

std::uint32_t& place_of(Module& module, std::uint64_t address) {
  if (!module.holds(address)) {
    reject("names an address outside its module");
  }
  return module.places.at(address);
}

}  // namespace

CodeCache::CodeCache(std::uint64_t base, std::uint64_t size, std::size_t capacity, bool has_gs)
    : base_(base),
      size_(size),
      has_gs_(has_gs),
      writable_(
          std::clamp<std::size_t>(capacity, 2UL * kRoomForBlock, 1 << 30) / GuestMemory::kPage * GuestMemory::kPage,
          PROT_READ | PROT_WRITE, MAP_SHARED),
      code_(writable_.second_view()),
      table_memory_(2 * kTableSize, PROT_READ | PROT_WRITE),
      table_(reinterpret_cast<std::uintptr_t*>((table_memory_.address() + kTableSize - 1) / kTableSize * kTableSize)),
      pool_(4 * writable_.size()),
      points_((writable_.size() / 4 + kPointsForBlock) * sizeof(Point), PROT_READ | PROT_WRITE) {
  code_.protect(0, code_.size(), PROT_READ | PROT_EXEC);
  points_.grow_in_huge_pages();
  start_afresh();
}

void CodeCache::write_gates() {
  const auto write = [&](Exit exit, const char* gate) {
    std::uint8_t* place = writable_.bytes() + gate_offset(exit);
    if (exit != Exit::kLookUpAgain && exit != Exit::kMiss) {
      const std::int32_t home = offset_of_slots() + static_cast<std::int32_t>(offsetof(Slots, homes) + 8UL * kRcx);
      place = put(place, {0x64, 0x48, 0x89, 0x0c, 0x25}, home);  // mov fs:[home], rcx
    }
    put(place, {0xff, 0x25, 0, 0, 0, 0}, gate);  // jmp [rip]
  };
  write(Exit::kLookUp, cheri_jni_translated_look_up);
  write(Exit::kLookUpAgain, cheri_jni_translated_look_up);
  write(Exit::kMiss, cheri_jni_translated_miss);
  write(Exit::kResume, cheri_jni_translated_attend);
  write(Exit::kSystemCall, cheri_jni_translated_system_call);
  write(Exit::kHostCall, cheri_jni_translated_host_call);
  write(Exit::kEmulate, cheri_jni_translated_emulate);
  write(Exit::kChangedCode, cheri_jni_translated_changed);
}

std::optional<std::uintptr_t> CodeCache::find(std::uint64_t address, bool needs_table_entry) {
  const std::scoped_lock lock(mutex_);
  if (stubs_begin_ - code_end_ < kRoomForBlock || pool_.is_full() ||
      point_count_ + kPointsForBlock > points_.size() / sizeof(Point)) {
    start_afresh();
  }
  Module* module = module_at(address);
  if (module == nullptr) {
    return std::nullopt;
  }
  if ((needs_table_entry || !Places::is_code(module->places.find(address))) &&
      !translate(*module, address, needs_table_entry)) {
    return std::nullopt;
  }
  const std::uint32_t place = module->places.find(address);
  return Places::is_code(place) ? std::optional(code_.address() + place) : std::nullopt;
}

// The translator has no list of what is allowed. An instruction whose translation fails is left to the emulator, which
// refuses what it does not know.
bool CodeCache::translate(Module& module, std::uint64_t address, bool is_table_entry) {
  Request request = {memory(), has_gs_, branches_, module, address, code_end_, is_table_entry, 0};
  for (int tries = 8;;) {  // Two are enough, unless the guest is changing its code.
    const Block& block = translator_.translate(request);
    if (block.code.empty()) {
      return false;
    }
    const Verdict verdict = verifier_.check(block.code, request.origin);
    if (verdict.objection == nullptr) {
      install(module, block, verdict);
      if (is_table_entry) {
        // Entries for addresses with the same low bits form a chain.
        const auto index = static_cast<std::uint16_t>(address);
        aim(marked(verdict, request.origin, block.next_entry, Verdict::kDisplacement), table_[index] - code_.address());
        set_entry(index, marked(verdict, request.origin, 0, Verdict::kTarget));
        module.table_entries.push_back(index);
      }
      return true;
    }
    const auto after = std::ranges::upper_bound(block.points, verdict.offset, {}, &Point::offset);
    const std::uint64_t culprit = after == block.points.begin() ? 0 : std::prev(after)->address;
    if (!module.holds(culprit) || --tries == 0) {
      reject(text("for ", hexadecimal(address), " ", verdict.objection));
    }
    request.refused = culprit;
  }
}

void CodeCache::install(Module& module, const Block& block, const Verdict& verdict) {
  const std::uint32_t origin = code_end_;
  if (block.code.size() > kRoomForBlock / 2 || block.points.size() > kPointsForBlock ||
      block.entries.size() + block.exits.size() > kPlacesForBlock) {
    reject("is too large");
  }
  if (const std::size_t part = (origin + block.code.size()) / kPopulatedPart; part != origin / kPopulatedPart) {
    writable_.populate(part * kPopulatedPart, kPopulatedPart);
  }
  std::ranges::copy(block.code, writable_.bytes() + origin);
  std::ranges::transform(block.points, points() + point_count_, [&](Point point) {
    point.offset += origin;
    return point;
  });
  point_count_ += block.points.size();
  code_end_ = (origin + block.code.size() + kAlignment - 1) / kAlignment * kAlignment;

  // No thread can reach the block until the second loop.
  for (const auto& [address, offset] : block.exits) {
    link(module, address, marked(verdict, origin, offset, Verdict::kDisplacement));
  }
  for (const auto& [address, offset] : block.entries) {
    std::uint32_t& known = place_of(module, address);
    if (Places::is_code(known)) {
      continue;
    }
    const std::uint32_t target = marked(verdict, origin, offset, Verdict::kTarget);
    for (std::uint32_t place = std::exchange(known, target); place != 0;) {
      const Waiting& branch = waiting_[place - Places::kAwaited];
      aim(branch.displacement, target);
      place = branch.previous;
    }
  }
}

void CodeCache::link(Module& module, std::uint64_t address, std::uint32_t displacement) {
  std::uint32_t& place = place_of(module, address);
  if (Places::is_code(place)) {
    return aim(displacement, place);
  }
  if (place == 0) {
    stubs_begin_ -= kStubSize;
    std::uint8_t* jump = put(writable_.bytes() + stubs_begin_, {0x49, 0xba}, address);  // mov r10, address
    put(jump, {0x2e, 0xe9}, gate_offset(Exit::kResume) - (stubs_begin_ + kStubSize));   // jmp
  }
  const std::uint32_t stub = place == 0 ? stubs_begin_ : waiting_[place - Places::kAwaited].stub;
  aim(displacement, stub);
  waiting_.push_back({displacement, stub, place});
  place = Places::kAwaited + waiting_.size() - 1;
}

// One store within 16 aligned bytes, so that a processor that is running the branch sees the old target or the new.
void CodeCache::aim(std::uint32_t displacement, std::uint32_t target) {
  asm volatile("movl %1, (%0)" : : "r"(writable_.bytes() + displacement), "r"(target - (displacement + 4)) : "memory");
}

void CodeCache::set_entry(std::uint16_t index, std::uint32_t target) {
  std::atomic_ref(table_[index]).store(code_.address() + target, std::memory_order_release);
}

const Point* CodeCache::point_at(std::uintptr_t instruction) const {
  const std::uintptr_t offset = instruction - code_.address();
  if (offset < kFirstBlock || offset >= code_end_) {
    return nullptr;
  }
  // Whatever the translator wrote, there is some Point, so the thread can be stopped.
  const std::span<const Point> all(points(), point_count_);
  const auto after = std::ranges::upper_bound(all, offset, {}, &Point::offset);
  return after == all.begin() ? points() : &*std::prev(after);
}

std::map<std::uint64_t, CodeCache::Range>::iterator CodeCache::range_at(std::uint64_t address) {
  const auto after = ranges_.upper_bound(address);
  return after != ranges_.begin() && address < std::prev(after)->second.end ? std::prev(after) : ranges_.end();
}

bool CodeCache::is_executable(std::uint64_t address) {
  const std::scoped_lock lock(mutex_);
  return range_at(address) != ranges_.end();
}

Module* CodeCache::module_at(std::uint64_t address) {
  const auto after = modules_.upper_bound(address);
  Module* before = after == modules_.begin() ? nullptr : &std::prev(after)->second;
  if (before != nullptr && before->holds(address)) {
    return before;
  }
  const auto range = range_at(address);
  if (range == ranges_.end()) {
    return nullptr;
  }
  const bool is_changing = range->second.code == Code::kChanging;
  const std::uint64_t size = is_changing ? kChangingModuleSize : Places::kLargestRange;
  const std::uint64_t piece = address / size * size;
  const std::uint64_t begin = std::max({range->first, piece, before == nullptr ? 0 : before->end});
  const std::uint64_t end =
      std::min({range->second.end, piece + size, after == modules_.end() ? UINT64_MAX : after->first});
  const auto next = range_at(end);
  const std::uint64_t executable_end =
      next == ranges_.end() ? end : std::min(next->second.end, end + kLongestInstruction);
  return &modules_.emplace_hint(after, begin, Module{end, executable_end, is_changing, Places(pool_, begin, end), {}})
              ->second;
}

void CodeCache::set_code(std::uint64_t begin, std::uint64_t end, Code code) {
  const std::scoped_lock lock(mutex_);
  for (const std::uint64_t edge : {begin, end}) {
    if (const auto range = range_at(edge); range != ranges_.end() && range->first != edge) {
      ranges_[edge] = std::exchange(range->second, {edge, range->second.code});
    }
  }
  const auto first = ranges_.lower_bound(begin);
  const auto last = ranges_.lower_bound(end);
  if (first != last) {
    ranges_.erase(first, last);
    forget(begin, end);
  }
  if (code == Code::kNone) {
    return;
  }
  ranges_[begin] = {end, code};
  for (const std::uint64_t edge : {end, begin}) {
    const auto below = range_at(edge - 1);
    if (below == ranges_.end()) {
      continue;
    }
    const auto above = ranges_.find(edge);
    if (above != ranges_.end() && above->second.code == below->second.code) {
      below->second.end = above->second.end;
      ranges_.erase(above);
    }
    // An instruction that reached over the old edge can now be read.
    if (const auto after = modules_.lower_bound(edge); edge == begin && after != modules_.begin()) {
      Module& module = std::prev(after)->second;
      module.executable_end = module.end == begin ? std::min(end, begin + kLongestInstruction) : module.executable_end;
    }
  }
}

void CodeCache::forget_code_at(std::uint64_t address) {
  const std::scoped_lock lock(mutex_);
  forget(address, address + 1);
}

// Only the table and the call stacks lead into a module from outside. Its space is not used again until start_afresh.
void CodeCache::forget(std::uint64_t begin, std::uint64_t end) {
  bool had_code = false;
  for (auto after = modules_.lower_bound(end);
       after != modules_.begin() && std::prev(after)->second.executable_end > begin;) {
    for (const std::uint16_t index : std::prev(after)->second.table_entries) {
      set_entry(index, gate_offset(Exit::kMiss));
    }
    modules_.erase(std::prev(after));
    had_code = true;
  }
  if (had_code) {
    stop_threads();
  }
}

void CodeCache::start_afresh() {
  stop_threads();
  std::fill_n(table_, kTableEntries, code_.address() + gate_offset(Exit::kMiss));
  modules_.clear();
  pool_.clear();
  points_.discard();
  writable_.discard();
  write_gates();
  waiting_.clear();
  point_count_ = 0;
  code_end_ = kFirstBlock;
  stubs_begin_ = code_.size();
}

// After this no thread is in translated code, and each empties its call stack and takes the mutex before it is again.
void CodeCache::stop_threads() {
  if (threads_.empty()) {
    return;
  }
  for (ThreadState* thread : threads_) {
    thread->attention |= ThreadState::kCodeForgotten;
  }
  heavy_fence();
  for (ThreadState* thread : threads_) {
    ask_for_attention(*thread);
  }
  for (ThreadState* thread : threads_) {
    while (thread->is_in_guest) {
      sched_yield();
    }
  }
}

void CodeCache::widen() {
  const std::scoped_lock lock(mutex_);
  if (mask_.exchange(size_ - 1) != size_ - 1) {
    start_afresh();
  }
}

void CodeCache::count_branches(std::uint64_t counters, std::size_t size) {
  const std::scoped_lock lock(mutex_);
  branches_.start(counters, size);
  start_afresh();
}

void CodeCache::lay_out() {
  const std::scoped_lock lock(mutex_);
  start_afresh();
  branches_.stop(memory());
}

void CodeCache::set_return_address(std::uint64_t address) {
  const std::scoped_lock lock(mutex_);
  return_address_ = address;
  for (ThreadState* thread : threads_) {
    thread->return_address = address;
  }
}

void CodeCache::add(ThreadState& thread) {
  const std::scoped_lock lock(mutex_);
  thread.cache = this;
  thread.base = base_;
  thread.uses_gs = has_gs_;
  thread.mask = size_ - 1;
  thread.table = reinterpret_cast<std::uintptr_t>(table_) / sizeof(std::uintptr_t);
  thread.return_address = return_address_;
  threads_.push_back(&thread);
}

void CodeCache::remove(ThreadState& thread) {
  const std::scoped_lock lock(mutex_);
  std::erase(threads_, &thread);
}

// A guest can have a module made without any code in it, by a jump to a page that cannot be read.
std::size_t CodeCache::memory_used() {
  constexpr std::size_t kMapNode = 48;
  const std::scoped_lock lock(mutex_);
  return sizeof *this + kTableSize + code_end_ + (code_.size() - stubs_begin_) + point_count_ * sizeof(Point) +
         pool_.memory_used() + branches_.memory_used() + waiting_.size() * sizeof(Waiting) +
         modules_.size() * (sizeof(Module) + kMapNode);
}

}  // namespace cheri_jni::translator
