// The steps that arrays and strings share when they are lent as copies.
#pragma once

#include <memory>

#include "jvm/boundary/call/call.h"

namespace cheri_jni::boundary {

// Read-only unless it is of an array.
LoanTerms terms_for(Lender lender, Type element, std::size_t size);

// Gives memory for the caller to fill, which is in the instance's resource table already.
std::shared_ptr<Copy> lend_copy(Call& call, Lender lender, Type element, std::size_t size);

// The same in two steps. The first gives a copy that has memory, and that no other thread can find yet.
std::shared_ptr<Copy> make_copy(Call& call, Lender lender, Type element, std::size_t size);

// Puts a copy that has its memory in that table. From then on any of the sandbox's threads can release it.
void enter_copy(Call& call, const std::shared_ptr<Copy>& copy);

// Throws Fault unless `pointer` is a copy on loan from `lender`. One string function may stand for another.
[[nodiscard]] std::shared_ptr<Copy> find_copy(Call& call, GuestPointer pointer, Lender lender);

// For a loan that is released by another function than the one that pairs with its lender.
[[noreturn]] void fail_for_lender(Lender actual);

// A loan in place that came from `lender`, and so may be released by its partner. The constructor throws Fault.
template <Lender lender>
struct LoanFrom {
  [[gnu::always_inline]] explicit LoanFrom(ArraysInPlace::Loan& found) : loan(found) {
    if (loan.lender != lender) [[unlikely]] {
      fail_for_lender(loan.lender);
    }
  }
  ArraysInPlace::Loan& loan;
};

// Throws Fault if the copy has been revoked meanwhile, or overrun. Its memory stays readable.
void end_copy(Call& call, Copy& copy);

}  // namespace cheri_jni::boundary
