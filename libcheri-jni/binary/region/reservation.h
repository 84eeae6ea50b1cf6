// Addresses of the JVM's that Java code may touch at any moment, and so never have a hole.
#pragma once

#include <memory>
#include <mutex>

#include "libcheri-jni/binary/region/range_map.h"

namespace cheri_jni::binary {

// These replace what is mapped in a range, in one step. They set errno if they fail, and the old mapping stays. The
// new one is always readable and writable.
[[nodiscard]] bool map_zeros(Range range);
[[nodiscard]] bool map_file(Range range, int sharing, int file, Word offset);  // MAP_SHARED or MAP_PRIVATE.
[[nodiscard]] bool map_again(Range range, void* shared_mapping);

// For what mmap gave when `range` was only a hint. If it lies elsewhere, this unmaps it and sets errno to EEXIST.
[[nodiscard]] bool is_as_asked(void* pages, Range range);

// Starts as zeros. Thread-safe, except for `shrink`.
class Reservation : public std::enable_shared_from_this<Reservation> {
 public:
  // Null, with errno set, if it cannot be had. EEXIST says that some of the range is in use.
  static std::shared_ptr<Reservation> make(Range range);

  // The same, for a part of this one. When the part is given back it is zeros again, and stays mapped.
  std::shared_ptr<Reservation> make_part(Range range);

  // The range of the one, not a part, that has this address. Empty if none has.
  static Range range_around(Word address);
  static Word total_size();

  Reservation(Range range, std::shared_ptr<Reservation> whole) : range_(range), whole_(std::move(whole)) {}
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation() { shrink(0); }

  [[nodiscard]] Range range() const { return range_; }

  // Gives back all but the first `size` bytes.
  void shrink(Word size);

 private:
  Range range_;
  const std::shared_ptr<Reservation> whole_;
  std::mutex mutex_;
  RangeMap<bool> parts_;
};

}  // namespace cheri_jni::binary
