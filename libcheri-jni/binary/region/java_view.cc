#include "libcheri-jni/binary/region/java_view.h"

#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "libcheri-jni/abi/process_memory.h"
#include "libcheri-jni/binary/region/mapping_budget.h"
#include "libcheri-jni/setup_failure.h"

namespace cheri_jni::binary {
namespace {

// Each costs up to two of the 65,530 mappings that the JVM may have, and the JVM dies when it has none left.
constexpr std::size_t kMostFilesOfInstance = 2048;
constexpr std::size_t kMostFilesOfAll = 8192;

std::atomic<std::size_t> files_of_all_views = 0;

bool is_at_limit(std::size_t files) {
  return files >= kMostFilesOfInstance || files_of_all_views >= kMostFilesOfAll || !can_sandboxes_map_more();
}

void count_files(std::size_t before, std::size_t after) {
  files_of_all_views += after - before;
  mappings_of_sandboxes += 2 * static_cast<std::int64_t>(after - before);
}

}  // namespace

JavaView::JavaView(std::string_view sandbox, std::shared_ptr<Reservation> addresses, std::byte* heap)
    : heap_(heap),
      watch_(std::make_shared<TruncationWatch>(
          text("sandbox \"", printable(sandbox),
               "\" gave Java memory that is not there, such as a mapping beyond the end of its file"),
          true)),
      addresses_(std::move(addresses)) {
  if (!map_again(addresses_->range(), heap_)) {
    fail_setup("cannot start a sandbox: mapping its memory for Java");
  }
}

std::span<std::byte> JavaView::nowhere() {
  constexpr Word kLargestBuffer = Word{1} << 31;
  const std::lock_guard lock(mutex_);
  nowhere_ = nowhere_ ? nowhere_ : map_empty_file(0, kLargestBuffer, watch_);
  if (!nowhere_) {
    fail_setup("cannot reserve addresses for a direct buffer");
  }
  return {nowhere_.get(), kLargestBuffer};
}

bool JavaView::is_pages(Range range) const {
  return !has_ended_ && !range.is_empty() && addresses_->range().contains(range.begin, range.size()) &&
         (range.begin | range.end) % CHERI_JNI_PAGE == 0;
}

// The descriptor has the rights that the policy gave the guest, and the kernel holds a shared mapping to them. A
// private one follows the file in every page that Java has not written.
int JavaView::show_file(Range pages, int file, Word offset, bool writes_to_file) {
  struct stat status{};
  struct statfs system{};
  // Huge pages, and those of a driver, cannot be moved into place, cut or unmapped a page at a time.
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || fstatfs(file, &system) != 0 ||
      system.f_type == HUGETLBFS_MAGIC || system.f_type == SYSFS_MAGIC) {
    return ENODEV;
  }
  const std::lock_guard lock(mutex_);
  if (!is_pages(pages)) {
    return EINVAL;
  }
  if (is_at_limit(files_.size())) {
    return ENOMEM;
  }
  const int sharing = writes_to_file ? MAP_SHARED : MAP_PRIVATE;
  if (!change_watched_mapping(pages, watch_, [&] { return map_file(pages, sharing, file, offset); })) {
    return errno;
  }
  const std::size_t before = files_.size();
  files_.assign(pages, ++files_shown_);
  count_files(before, files_.size());
  return 0;
}

int JavaView::restore(Range pages) {
  const std::lock_guard lock(mutex_);
  if (!is_pages(pages)) {
    return EINVAL;
  }
  // Taking the middle out of a mapping makes one more. At the limit all of it goes, and the instance with it.
  const auto* around = files_.find(pages.begin);
  const bool splits = around != nullptr && around->range.begin < pages.begin && pages.end < around->range.end;
  if (splits && is_at_limit(files_.size())) {
    pages = around->range;
    watch_->is_lost = true;
  }
  return restore_while_locked(pages) ? 0 : errno;
}

bool JavaView::restore_while_locked(Range pages) {
  for (auto files = files_.overlapping(pages); !files.empty(); files = files_.overlapping(pages)) {
    const Range part = files.front().range.within(pages);
    std::byte* original = heap_ + (part.begin - addresses_->range().begin);
    if (!change_watched_mapping(part, nullptr, [&] { return map_again(part, original) || map_zeros(part); })) {
      return false;
    }
    const std::size_t before = files_.size();
    files_.erase(part);
    count_files(before, files_.size());
  }
  return true;
}

bool JavaView::keep(Range range) {
  const std::lock_guard lock(mutex_);
  if (!addresses_->range().contains(range.begin, range.size())) {
    return false;
  }
  kept_ = std::max(kept_, range.end - addresses_->range().begin);
  return true;
}

Word JavaView::end(Word used) {
  constexpr Word kGranule = Word{CHERI_JNI_PAGE} * CHERI_JNI_PAGE;
  const std::lock_guard lock(mutex_);
  if (!std::exchange(has_ended_, true)) {
    restore_while_locked(addresses_->range());
    addresses_->shrink(std::min(round_down(std::max(used, kept_), kGranule) + kGranule, addresses_->range().size()));
  }
  return addresses_->range().size();
}

}  // namespace cheri_jni::binary
