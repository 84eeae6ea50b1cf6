// Keeps part of a loan equal to the JVM's memory.
#pragma once

#include <functional>
#include <memory>

#include "libcheri-jni/binary/loans/loan.h"

namespace cheri_jni::binary {

// A third, private copy records what both sides last agreed on. Only bytes that differ from it are carried across, so
// threads on the two sides can write different parts of one buffer. One thread uses it at a time. Throws Fault.
class Chunk {
 public:
  // `offset` and `size` lie within the loan, whose counterpart starts at `original`. Both outlive the chunk.
  Chunk(const Loan& loan, std::byte* original, std::size_t offset, std::size_t size);

  [[nodiscard]] std::size_t size() const { return original_.size(); }

  void sync_to_guest();
  void sync_to_host();

  // As its last use: frees the pages that hold nothing else.
  void discard_copy() const;

 private:
  void touch_original(const std::function<void()>& access) const;

  const Loan& loan_;
  const std::span<std::byte> original_;
  std::byte* const copy_;
  const std::unique_ptr<std::byte[]> agreed_;
};

}  // namespace cheri_jni::binary
