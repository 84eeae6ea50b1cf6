// The memory that a sandbox's Java half allocates.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "libcheri-jni/binary/region/range_map.h"
#include "libcheri-jni/support/descriptor.h"

namespace cheri_jni::binary {

// Every instance maps all of it, so none of its bytes says what is allocated: that is kept here. Thread-safe.
class Pool {
 public:
  // Maps its file around `origin`, in addresses that the caller has reserved. Throws SetupError.
  explicit Pool(Word origin);

  // Both parts, and the unused addresses between them.
  [[nodiscard]] Range range() const;

  // Gives 0 if there is no room.
  Word allocate(Word size);
  void free(Word address);
  [[nodiscard]] bool is_allocated(Word address);

  // Comes before a sandbox is given the file. The first call fixes the limit, and with it the size of the file, which
  // it gives. Throws SetupError.
  Word seal(Word limit);
  [[nodiscard]] int file() const { return file_.get(); }

  // Whether the file has these addresses.
  [[nodiscard]] bool is_shared(Word address, Word size);

  // Frees whatever an instance has written outside the allocations.
  void discard_unallocated();

 private:
  void add_free(Range range);
  void remove_free(Range range);

  const Word origin_;
  const Descriptor file_;
  std::mutex mutex_;
  Range low_;
  Range high_;
  Word limit_ = UINT64_MAX;
  bool is_sealed_ = false;
  Word bytes_allocated_ = 0;
  Word bytes_freed_ = 0;            // Since pages were last given back.
  std::map<Word, Word> allocated_;  // From address to size.
  RangeMap<bool> free_;
  std::set<std::pair<Word, Word>> free_by_size_;  // The same, as size and address.
};

}  // namespace cheri_jni::binary
