// The few copies that one thread lends again and again, with no lock and no allocation.
//
// They stay in their JNI context's table between loans, so any thread can still release or revoke one, which ends it
// for good. Only this thread makes one spare again. It changes a spare one only while nothing but the table refers to
// it, and another thread uses one only if it is on loan after that thread has got its reference.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "jvm/boundary/resources/copies.h"

namespace cheri_jni::boundary {

// `epoch` is that of the call in progress, and so names its JNI context.
class SpareCopies {
 public:
  SpareCopies() = default;
  SpareCopies(const SpareCopies&) = delete;
  ~SpareCopies();

  // Gives a copy with memory for these terms, which is not yet on loan, or null.
  [[nodiscard]] std::shared_ptr<Copy> take(std::uint64_t epoch, const LoanTerms& terms);

  // Puts a new copy on loan as one of these, if there is room both here and in `table`. Throws as Copies::add does.
  [[nodiscard]] bool add(Copies& table, std::uint64_t epoch, const std::shared_ptr<Copy>& copy);

  [[nodiscard]] std::shared_ptr<Copy> find(std::uint64_t epoch, Word pointer);

  // Ends the loan, if the copy is one of these and is still on loan. Throws Fault if it has been overrun.
  [[nodiscard]] bool give_back(Copy& copy);

 private:
  struct Entry {
    std::uint64_t epoch = 0;
    Word pointer = 0;  // Zero between loans.
    std::size_t size = 0;
    const Copy* address = nullptr;  // Only to be compared. `copy` keeps it from being used again.
    std::weak_ptr<Copy> copy;
  };

  static void drop(Entry& entry);

  std::array<Entry, 8> entries_;
  std::size_t misses_ = 0;
};

}  // namespace cheri_jni::boundary
