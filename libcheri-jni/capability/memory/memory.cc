#include "libcheri-jni/capability/memory/memory.h"

#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <mutex>
#include <vector>

#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::capability {
namespace {

[[noreturn]] void refuse_memory(std::size_t size) {
  throw Fault(Reason::kLimitExceeded, text("the machine refused ", size, " bytes of memory: ", error_text(errno)));
}

// Address space in powers of two. What is not handed out is zero.
class Arena {
 public:
  static Arena& get() {
    static auto& arena = *new Arena;  // Never destroyed: threads may run sandboxes while the process exits.
    return arena;
  }

  std::byte* take(std::size_t size) {
    const std::scoped_lock lock(mutex_);
    Order& order = orders_[std::bit_width(size - 1)];
    if (order.free.empty()) {
      grow(order, std::bit_ceil(size));
    }
    std::byte* address = order.free.back();
    order.free.pop_back();
    return address;
  }

  void give_back(std::span<std::byte> memory) noexcept {
    const std::scoped_lock lock(mutex_);
    orders_[std::bit_width(memory.size() - 1)].free.push_back(memory.data());
  }

  std::size_t total_in_use(std::size_t size) {
    const std::scoped_lock lock(mutex_);
    const Order& order = orders_[std::bit_width(size - 1)];
    return (order.total - order.free.size()) * size;
  }

 private:
  struct Order {
    std::vector<std::byte*> free;  // Has room for all, so that giving back cannot fail.
    std::size_t total = 0;
  };

  // Grows by half each time, so the mappings are few, and a small user reserves little.
  static void grow(Order& order, std::size_t size) {
    constexpr std::size_t kLargestReservation = std::size_t{64} << 30;
    const std::size_t count = std::max<std::size_t>(1, std::min(order.total / 2, kLargestReservation / size));
    order.free.reserve(order.total + count);
    void* start =
        mmap(nullptr, count * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) {
      refuse_memory(size);
    }
    // One touched slot must not cost 2 MiB, nor a core dump terabytes. Kernels without huge pages refuse the first.
    madvise(start, count * size, MADV_NOHUGEPAGE);
    madvise(start, count * size, MADV_DONTDUMP);
    for (std::size_t index = count; index-- > 0;) {
      order.free.push_back(static_cast<std::byte*>(start) + index * size);
    }
    order.total += count;
  }

  std::mutex mutex_;
  std::array<Order, 65> orders_;
};

// Untouched pages count in full against these limits, and under strict overcommit.
std::size_t address_space_limit() {
  constexpr char kStrict = '2';
  std::size_t limit = std::ifstream("/proc/sys/vm/overcommit_memory").get() == kStrict ? 0 : RLIM_INFINITY;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit found{}; getrlimit(resource, &found) == 0) {
      limit = std::min<std::size_t>(limit, found.rlim_cur);
    }
  }
  return limit;
}

}  // namespace

std::size_t affordable_size(std::size_t wanted, std::size_t least) {
  // Every thread that enters the instance needs as much again.
  constexpr std::size_t kTablesWithinLimit = 2048;
  // Together they stay well above the addresses of abi/region_layout.h, and leave most of a limit to the JVM.
  constexpr std::size_t kMostInAll = std::size_t{16} << 40;
  static const std::size_t limit = address_space_limit();
  const std::size_t size = std::clamp(std::bit_floor(limit / kTablesWithinLimit), least, wanted);
  return Arena::get().total_in_use(size) < std::min(kMostInAll, limit / 16) ? size : least;
}

std::span<std::byte> acquire_memory(std::size_t size) {
  if (size >= kPagedSize) {
    return {Arena::get().take(size), size};
  }
  void* address = std::calloc(1, std::max<std::size_t>(size, 1));
  if (address == nullptr) {
    refuse_memory(size);
  }
  return {static_cast<std::byte*>(address), size};
}

void release_memory(std::span<std::byte> memory) noexcept {
  if (memory.size() < kPagedSize) {
    std::free(memory.data());
    return;
  }
  wipe_memory(memory);
  Arena::get().give_back(memory);
}

std::shared_ptr<void> adopt_memory(std::span<std::byte> memory) {
  // In two steps, so that a failure to allocate leaves the memory with its present owner.
  struct Adopted {
    ~Adopted() { release_memory(bytes); }
    std::span<std::byte> bytes;
  };
  auto adopted = std::make_shared<Adopted>();
  adopted->bytes = memory;
  return adopted;
}

void wipe_memory(std::span<std::byte> memory) noexcept {
  // The kernel refuses to drop pages that the application has locked.
  if (memory.size() < kPagedSize || madvise(memory.data(), memory.size(), MADV_DONTNEED) != 0) {
    std::fill(memory.begin(), memory.end(), std::byte{0});
  }
}

std::uint32_t random_number() {
  std::uint32_t number = 0;
  return getrandom(&number, sizeof(number), GRND_NONBLOCK) > 0 ? number : 0;
}

}  // namespace cheri_jni::capability
