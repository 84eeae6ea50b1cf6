// An instance's heap as Java sees it: at the guest's own addresses.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string_view>

#include "libcheri-jni/binary/region/reservation.h"
#include "libcheri-jni/binary/region/truncation.h"

namespace cheri_jni::binary {

// Every page is readable and writable, whatever the guest has made of its own. Where the guest has mapped a file, the
// same file is mapped here. The host's own code never uses this view. Thread-safe.
class JavaView {
 public:
  // `heap` is a shared mapping of the region's file, as large as `addresses`. Throws SetupError.
  JavaView(std::string_view sandbox, std::shared_ptr<Reservation> addresses, std::byte* heap);
  JavaView(const JavaView&) = delete;
  JavaView& operator=(const JavaView&) = delete;
  ~JavaView() { end(0); }

  // Maps a file that the guest has open. Unless `writes_to_file`, what Java writes there goes no further than the JVM.
  // Gives 0 or errno.
  int show_file(Range pages, int file, Word offset, bool writes_to_file);

  // Undoes that. Gives 0 or errno.
  int restore(Range pages);

  // Whether Java has met the end of a truncated file, and since then sees zeros in its place.
  [[nodiscard]] const std::atomic<bool>& has_lost_file() const { return watch_->is_lost; }

  // As many addresses as any buffer can have, where an access is beyond the end of a file. Throws SetupError.
  std::span<std::byte> nowhere();

  // Keeps these addresses mapped for as long as the view lives, unless it is too late for that.
  [[nodiscard]] bool keep(Range range);

  // The guest is dead. Lets go of its files, and of the addresses after the first `used` and those that are kept. Gives
  // how many are left.
  Word end(Word used);

 private:
  [[nodiscard]] bool is_pages(Range range) const;
  bool restore_while_locked(Range pages);

  std::byte* const heap_;
  const std::shared_ptr<TruncationWatch> watch_;
  std::mutex mutex_;
  const std::shared_ptr<Reservation> addresses_;
  RangeMap<std::uint64_t> files_;  // Each mapping has a number, so that neighbours stay apart.
  std::uint64_t files_shown_ = 0;
  std::shared_ptr<std::byte> nowhere_;
  Word kept_ = 0;
  bool has_ended_ = false;
};

}  // namespace cheri_jni::binary
