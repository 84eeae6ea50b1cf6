// Pages of the region that stand in for lent bytes of the JVM's, whose own pages hold other things too.
#pragma once

#include <memory>
#include <optional>

#include "libcheri-jni/binary/region/loan_table.h"
#include "libcheri-jni/shared.h"

namespace cheri_jni::binary {

// A third, private copy records what both sides last agreed on. Only bytes that differ from it are carried across, so
// threads on the two sides can write different parts of one buffer. Bytes that are not lent hold a filler. One thread
// uses it at a time.
class ShadowChunk {
 public:
  // `copy` is the host's view of `pages`. Nothing in them is lent yet.
  ShadowChunk(Range pages, SharedBytes copy);

  [[nodiscard]] Range pages() const { return pages_; }
  [[nodiscard]] bool is_empty() const { return lent_.size() == 0; }
  [[nodiscard]] bool has_writable_bytes() const;

  // Replaces what is lent in a range. New bytes arrive with the next `sync_to_guest`.
  void update(Range range, const RangeMap<Lent>& lent);

  // Says no if some of the JVM's memory is gone, as when a mapped file has been truncated.
  [[nodiscard]] bool sync_to_guest(Range range);

  // Whether both sides have changed one byte since they last agreed, so that one of the changes will be lost.
  [[nodiscard]] bool has_conflict() const;

  // The address of a byte that the guest has changed and may not write, if any. In that case nothing is carried. Throws
  // Fault if the JVM's memory is gone.
  [[nodiscard]] std::optional<Word> sync_to_host();

 private:
  [[nodiscard]] std::byte* copy_at(Word address) const { return copy_.unchecked().data() + (address - pages_.begin); }
  [[nodiscard]] std::byte* agreed_at(Word address) const { return agreed_.get() + (address - pages_.begin); }
  [[nodiscard]] bool has_changed(Range range) const;
  void fill(Range range);

  const Range pages_;
  const SharedBytes copy_;
  const std::unique_ptr<std::byte[]> agreed_;
  RangeMap<Lent> lent_;
};

}  // namespace cheri_jni::binary
