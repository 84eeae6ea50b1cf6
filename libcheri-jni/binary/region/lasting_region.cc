#include "libcheri-jni/binary/region/lasting_region.h"

#include <bit>
#include <cstring>
#include <random>

#include "libcheri-jni/abi/process_memory.h"
#include "libcheri-jni/setup_failure.h"
#include "libcheri-jni/support/bus_error.h"

namespace cheri_jni::binary {
namespace {

constexpr Word kNullAddresses = 64 << 10;

[[noreturn]] void refuse_access(Fault fault) {
  fault.spare_instance();
  throw Fault(fault);
}

[[noreturn]] void refuse_access(Reason reason, Word address, std::size_t size, bool is_write, std::string_view why) {
  refuse_access(
      {reason, text("Java's ", size, "-byte ", is_write ? "write" : "read", " at ", hexadecimal(address), why)});
}

}  // namespace

std::shared_ptr<LastingRegion> LastingRegion::create() {
  constexpr Word kOrigins = CHERI_JNI_SHADOWS / CHERI_JNI_SPAN - 2;
  // malloc leaves a block's address, shifted right by 12 bits, in the block when it is freed. A use after free follows
  // that pointer, whose low 32 bits are about 128 MiB times the origin's number. From 7 to 14, modulo 32, nothing is
  // there.
  const Word chance = std::random_device()();
  const Word first = 5 + chance % 4 + chance / 4 % 3 * 32;
  for (Word tried = 0; tried < kOrigins; ++tried) {
    const Word origin = (2 + (first + tried) % kOrigins) * CHERI_JNI_SPAN;
    const Range range{origin - CHERI_JNI_HIGH_POOL_BELOW, origin + CHERI_JNI_HIGH_LOANS + CHERI_JNI_HIGH_LOANS_SIZE};
    if (std::shared_ptr<Reservation> addresses = Reservation::make(range)) {
      return std::make_shared<LastingRegion>(origin, std::move(addresses));
    }
    if (errno != EEXIST) {
      break;
    }
  }
  errno = ENOMEM;
  fail_setup("cannot reserve addresses for the memory that a sandbox shares with its Java code");
}

LastingRegion::LastingRegion(Word origin, std::shared_ptr<Reservation> addresses)
    : origin_(origin),
      addresses_(std::move(addresses)),
      pool_(addresses_ ? std::make_unique<Pool>(origin) : nullptr),
      loans_(origin, [this] { widen(); }) {}

Range LastingRegion::heaps() const {
  return addresses_ ? Range{origin_ + CHERI_JNI_FIRST_HEAP, origin_ + CHERI_JNI_HIGH_LOANS} : Range{};
}

std::shared_ptr<std::byte> LastingRegion::allocate(std::size_t size) {
  const Word address = pool_ ? pool_->allocate(size) : 0;
  if (address == 0) {
    return nullptr;
  }
  if (address < origin_) {
    widen();
  } else if (const Word used = address + std::max<Word>(size, 1) - origin_ - CHERI_JNI_LOW_POOL; used > pool_reached_) {
    reach_pool(std::bit_ceil(std::max(used, CHERI_JNI_MIB)));
  }
  return {reinterpret_cast<std::byte*>(address),
          [region = shared_from_this()](std::byte* block) { region->pool_->free(reinterpret_cast<Word>(block)); }};
}

void LastingRegion::log_full_pool(std::size_t size) {
  const std::lock_guard lock(mutex_);
  if (!full_pool_message_.empty()) {
    log_line(text(std::exchange(full_pool_message_, {}), ", so an allocation of ", size,
                  " bytes failed. To allow it, raise memory=."));
  }
}

Word LastingRegion::seal_pool(std::string_view sandbox, Word limit) {
  const std::lock_guard lock(mutex_);
  full_pool_message_ =
      text("sandbox \"", printable(sandbox), "\" lets its Java code have ", limit, " bytes outside the Java heap");
  return pool_ ? pool_->seal(limit) : 0;
}

// Sandboxes with no Java half all have the same addresses for loans.
void LastingRegion::guard_loan_addresses() {
  const auto guard = [this] {
    return map_empty_file(
        origin_ + CHERI_JNI_SHADOW_SHIFT, CHERI_JNI_HIGH_LOANS + CHERI_JNI_HIGH_LOANS_SIZE,
        std::make_shared<TruncationWatch>(
            "code outside a sandbox's Java half used the address of a buffer that was lent to it", true));
  };
  is_guarded_.run([&] {
    if (origin_ != 0) {
      loan_guard_ = guard();
    } else {
      [[maybe_unused]] static const auto* const common = new std::shared_ptr(guard());
    }
  });
}

void LastingRegion::clean_pool() {
  if (pool_) {
    pool_->discard_unallocated();
  }
}

bool LastingRegion::has(Word address, std::size_t size) {
  if (is_in_pool(address, size)) {
    return true;
  }
  const std::lock_guard lock(mutex_);
  return !heap_.is_empty() && heap_.contains(address, size);
}

// Each caller must find the instance widened when this returns, so none skips it for another's sake.
void LastingRegion::widen() {
  std::unique_lock lock(mutex_);
  is_wide_ = true;
  const std::shared_ptr<RunningInstance> instance = instance_.lock();
  lock.unlock();
  if (instance) {
    instance->widen();
  }
}

void LastingRegion::reach_pool(Word size) {
  std::unique_lock lock(mutex_);
  pool_wanted_ = std::max(pool_wanted_, size);
  size = pool_wanted_;
  const std::shared_ptr<RunningInstance> instance = instance_.lock();
  lock.unlock();
  if (instance) {
    instance->reach_pool(size);
  }
  pool_reached_ = size;
}

void LastingRegion::empty_bounds() {
  heap_bounds_[1] = 0;
  is_exposed_ = false;
  ++exposure_changes_;
}

void LastingRegion::attach(const std::shared_ptr<RunningInstance>& instance, Range heap) {
  {
    const std::lock_guard lock(mutex_);
    instance_ = instance;
    attached_ = instance.get();
    heap_ = heap;
    empty_bounds();
  }
  reach_pool(0);
  if (is_wide_) {
    instance->widen();
  }
}

void LastingRegion::detach(const RunningInstance& instance) {
  const std::lock_guard lock(mutex_);
  if (attached_ == &instance) {
    instance_.reset();
    attached_ = nullptr;
    heap_ = {};
    empty_bounds();
  }
}

void LastingRegion::forget_exposure(Range heap) {
  const std::lock_guard lock(mutex_);
  if (heap.begin == heap_.begin) {
    empty_bounds();
  }
}

// A heap that found no room among this region's own addresses is never given as bounds.
void LastingRegion::expose_heap(RunningInstance& instance) {
  std::unique_lock lock(mutex_);
  if (is_exposed_ || attached_ != &instance || !heaps().contains(heap_.begin, heap_.size())) {
    return;
  }
  const std::uint64_t changes = exposure_changes_;
  lock.unlock();
  const Range claimed = instance.expose_heap();
  lock.lock();
  if (changes == exposure_changes_) {
    is_exposed_ = true;
    heap_bounds_[0] = heap_.begin;
    heap_bounds_[1] = std::clamp(claimed.end, heap_.begin, heap_.end);
  }
}

std::optional<LastingRegion::Place> LastingRegion::locate_in_jvm(Word address, std::size_t size, bool is_write) {
  if (pool().contains(address, size)) {
    return Place{reinterpret_cast<std::byte*>(address), true, shared_from_this()};
  }
  if (!cheri_jni_is_buffer_loan(origin_, address)) {
    return std::nullopt;
  }
  // The library may have told Java the address of a buffer that was lent to the instance.
  const LoanTable::Holder holder = loans_.newest_holder();
  const Range range{address, address + std::clamp<Word>(size, 1, CHERI_JNI_SPAN)};
  const RangeMap<Lent> lent = loans_.lent_to(holder, range);
  lent.for_each_gap(range, [&](Range gap) { refuse_access(loans_.explain(holder, gap.begin, is_write)); });
  const bool writable = std::ranges::all_of(lent.all(), [](const auto& each) { return each.value.writable; });
  if (is_write && !writable) {
    refuse_access(Reason::kPermission, address, size, is_write, " is in a read-only buffer");
  }
  // Windows never touch, so a range with no gap is in one.
  const std::shared_ptr<const LoanWindow> window = lent.all().front().value.window;
  return Place{window->original(range).data(), writable, std::const_pointer_cast<LoanWindow>(window)};
}

void LastingRegion::ask_instance(Word address, std::size_t size, bool is_write,
                                 const std::function<void(Guest&)>& action) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<RunningInstance> instance = instance_.lock();
  const bool is_in_heap = heap_.contains(address);
  lock.unlock();
  if (address < kNullAddresses) {
    refuse_access(Reason::kNullPointer, address, size, is_write, " is through a null pointer");
  }
  if (heaps().contains(address) && !is_in_heap) {
    refuse_access(Reason::kUseAfterFree, address, size, is_write,
                  " is through a pointer from before the sandbox was restarted");
  }
  constexpr std::string_view kOutside = " is outside the sandbox's memory";
  if (!instance) {
    refuse_access(Reason::kInvalidPointer, address, size, is_write, kOutside);
  }
  try {
    if (is_in_heap) {
      expose_heap(*instance);
    }
    instance->with_guest(action);
  } catch (const Fault& fault) {
    if (fault.reason() == Reason::kOutOfBounds) {
      refuse_access(Reason::kInvalidPointer, address, size, is_write, kOutside);
    }
    refuse_access(fault);
  }
}

void LastingRegion::read(Word address, std::span<std::byte> to) {
  if (const std::optional<Place> place = locate_in_jvm(address, to.size(), false)) {
    if (!survives_bus_error({place->address, to.size()}, [&] { std::memmove(to.data(), place->address, to.size()); })) {
      refuse_access({Reason::kBusError, "the file under a mapped buffer was truncated"});
    }
  } else {
    ask_instance(address, to.size(), false, [&](Guest& guest) { guest.read(GuestPointer(address), to); });
  }
}

LastingRegion::Place LastingRegion::locate(Word address, std::size_t size, bool is_write) {
  if (std::optional<Place> place = locate_in_jvm(address, size, is_write)) {
    return std::move(*place);
  }
  if (address + size < address) {
    refuse_access(Reason::kInvalidPointer, address, size, is_write, " is through something that is no address");
  }
  SharedMemory memory{};
  ask_instance(address, size, is_write,
               [&](Guest& guest) { memory = guest.share(GuestPointer(address), std::max<std::size_t>(size, 1)); });
  if (is_write && !memory.writable) {
    refuse_access(Reason::kPermission, address, size, is_write, " is in read-only memory");
  }
  return {memory.bytes.unchecked().data(), memory.writable, std::move(memory.keep_alive)};
}

}  // namespace cheri_jni::binary
