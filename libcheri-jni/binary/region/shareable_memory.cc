#include "libcheri-jni/binary/region/shareable_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>

#include <chrono>
#include <deque>
#include <thread>

#include "libcheri-jni/abi/process_memory.h"
#include "libcheri-jni/binary/region/reservation.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary {
namespace {

constexpr std::size_t kSmallBuffer = 64 << 10;
constexpr std::size_t kLargeBuffer = 4 << 20;
constexpr std::size_t kFewBuffers = 128;
constexpr std::size_t kMargin = 64;

// Making and lending a small buffer in this way costs many times what a shadow copy does. So after a burst of that
// many, a program gets one for each such interval.
constexpr std::chrono::milliseconds kSmallBufferInterval{20};

// Those that were freed without having been lent are used again, as malloc's would be.
constexpr std::size_t kMostSpareFiles = 8;
constexpr std::size_t kLargestSpareFile = 8 << 20;

struct ShareableStock {
  std::atomic<std::size_t> small = 0;
  std::atomic<std::size_t> others = 0;
  std::atomic<std::chrono::steady_clock::time_point> next_small;
  std::mutex mutex;
  std::deque<ShareableMemory::Pages> spares;

  std::atomic<std::size_t>& count_of(std::size_t size) { return size < kSmallBuffer ? small : others; }
};

// Never destroyed: Java threads go on freeing while the process exits.
ShareableStock& shareable_stock() {
  static auto* const stock = new ShareableStock;
  return *stock;
}

Range range_of(std::span<std::byte> bytes) {
  const auto begin = reinterpret_cast<Word>(bytes.data());
  return {begin, begin + bytes.size()};
}

std::optional<ShareableMemory::Pages> take_spare(std::size_t size) {
  ShareableStock& stock = shareable_stock();
  const std::lock_guard lock(stock.mutex);
  const auto found = std::ranges::find(stock.spares, size, [](const auto& spare) { return spare.bytes.size(); });
  if (found == stock.spares.end()) {
    return std::nullopt;
  }
  ShareableMemory::Pages pages = std::move(*found);
  stock.spares.erase(found);
  return pages;
}

void keep_spare(ShareableMemory::Pages pages) {
  ShareableStock& stock = shareable_stock();
  const std::lock_guard lock(stock.mutex);
  stock.spares.push_back(std::move(pages));
  if (stock.spares.size() > kMostSpareFiles) {
    munmap(stock.spares.front().bytes.data(), stock.spares.front().bytes.size());
    stock.spares.pop_front();
  }
}

std::optional<ShareableMemory::Pages> make_pages(std::size_t size) {
  Descriptor file(memfd_create("cheri-jni-buffer", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  // `select` can use only the low numbers.
  if (file.get() >= FD_SETSIZE / 4 && file.get() < FD_SETSIZE) {
    if (Descriptor higher(fcntl(file.get(), F_DUPFD_CLOEXEC, FD_SETSIZE)); higher.is_open()) {
      file = std::move(higher);
    }
  }
  if (!file.is_open() || ftruncate(file.get(), static_cast<off_t>(size)) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return std::nullopt;
  }
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (pages == MAP_FAILED) {
    return std::nullopt;
  }
  return ShareableMemory::Pages{{static_cast<std::byte*>(pages), size}, std::move(file)};
}

}  // namespace

// Larger buffers gain more, so smaller ones leave room for them. All together take under a fifth of the descriptors.
bool ShareableMemory::is_available(std::size_t size) {
  static const std::size_t most = [] {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    return std::min<std::size_t>(limit.rlim_cur / 8, 2048);
  }();
  ShareableStock& stock = shareable_stock();
  if (size >= kSmallBuffer) {
    return size < CHERI_JNI_HIGH_LOANS_SIZE && stock.others < (size < kLargeBuffer ? most / 2 : most);
  }
  return size != 0 && stock.small < std::min(kFewBuffers, most / 2) &&
         stock.next_small.load() <= std::chrono::steady_clock::now();
}

std::shared_ptr<ShareableMemory> ShareableMemory::allocate(std::size_t size) {
  if (!is_available(size)) {
    return nullptr;
  }
  std::optional<Pages> pages = take_spare(round_up(size, CHERI_JNI_PAGE));
  if (!pages) {
    if (auto& next = shareable_stock().next_small; size < kSmallBuffer) {
      const auto earliest = std::chrono::steady_clock::now() - 2 * static_cast<int>(kFewBuffers) * kSmallBufferInterval;
      next = std::max(next.load(), earliest) + kSmallBufferInterval;
    }
    pages = make_pages(round_up(size, CHERI_JNI_PAGE));
  }
  return pages ? std::make_shared<ShareableMemory>(std::move(*pages), size) : nullptr;
}

ShareableMemory::ShareableMemory(Pages pages, std::size_t size)
    : pages_(std::move(pages)), bytes_(pages_.bytes.last(round_up(size, alignof(std::max_align_t))).first(size)) {
  ++shareable_stock().count_of(size);
}

ShareableMemory::~ShareableMemory() {
  --shareable_stock().count_of(bytes_.size());
  if (watch_ == nullptr && pages_.bytes.size() <= kLargestSpareFile) {
    keep_spare(std::move(pages_));
    return;
  }
  // While it is still mapped, so that the addresses are no one else's yet.
  change_watched_mapping(range_of(pages_.bytes), nullptr, [] { return true; });
  munmap(pages_.bytes.data(), pages_.bytes.size());
  std::ignore = ftruncate(pages_.file.get(), 0);
}

// All that the file has besides the buffer.
std::array<std::span<std::byte>, 2> ShareableMemory::margins() const {
  return {std::span(bytes_.data() + used_, pages_.bytes.data() + pages_.bytes.size()),
          std::span(pages_.bytes.data(), bytes_.data())};
}

// /proc/self is the process's first thread, which has the JVM's table.
Descriptor ShareableMemory::reopen(int access) const {
  return Descriptor(::open(text("/proc/self/fd/", pages_.file.get()).c_str(), access | O_CLOEXEC));
}

// Sealing it against shrinking would keep the host from emptying it. A sandbox that may write can therefore truncate
// it, which comes to the same as writing zeros.
Descriptor ShareableMemory::open(bool writable, std::size_t used) {
  const std::lock_guard lock(mutex_);
  if (watch_ == nullptr) {
    used_ = std::min(used, bytes_.size());
    watch_ = std::make_shared<TruncationWatch>(
        text("a sandbox has destroyed a direct buffer of ", bytes_.size(), " bytes"), false);
    change_watched_mapping(range_of(pages_.bytes), watch_, [] { return true; });
    for (const std::span<std::byte> margin : margins()) {
      std::ranges::fill(margin, kFiller);  // An earlier buffer may have had these bytes.
    }
  }
  Descriptor file = reopen(writable ? O_RDWR : O_RDONLY);
  struct stat status{};
  const bool is_whole = fstat(file.get(), &status) == 0 && std::cmp_equal(status.st_size, pages_.bytes.size());
  return is_whole ? std::move(file) : Descriptor();
}

// A write lease is granted only to the sole opening of a file. The one that memfd_create made does not count.
bool ShareableMemory::is_closed_by_all() {
  const std::lock_guard lock(mutex_);
  const Descriptor probe = reopen(O_RDONLY);
  // Someone who opens the file meanwhile has the holder signalled, and SIGIO would end the JVM.
  if (fcntl(probe.get(), F_SETSIG, SIGURG) != 0) {
    return false;
  }
  // The thread that sent the file to a guest may not have closed its own copy yet.
  for (std::chrono::milliseconds pause{1}; fcntl(probe.get(), F_SETLEASE, F_WRLCK) != 0; pause *= 2) {
    if (errno != EAGAIN || pause.count() > 512) {
      return false;
    }
    std::this_thread::sleep_for(pause);
  }
  return fcntl(probe.get(), F_SETLEASE, F_UNLCK) == 0;
}

std::optional<std::ptrdiff_t> ShareableMemory::find_overrun() {
  const std::lock_guard lock(mutex_);
  if (watch_ == nullptr || watch_->is_lost) {
    return std::nullopt;
  }
  for (std::span<std::byte> margin : margins()) {
    margin = margin.last(std::min(margin.size(), kMargin));
    const auto changed = std::ranges::find_if(margin, [](std::byte each) { return each != kFiller; });
    if (changed != margin.end() && !watch_->is_lost) {
      std::ranges::fill(margin, kFiller);
      return std::to_address(changed) - bytes_.data();
    }
  }
  return std::nullopt;
}

}  // namespace cheri_jni::binary
