#include "jvm/boundary/borrow/copy_loans.h"

namespace cheri_jni::boundary {

[[gnu::always_inline]] LoanTerms terms_for(Lender lender, Type element, std::size_t size) {
  return {size, lender == Lender::kElements || lender == Lender::kCritical, facts_of(element).name,
          facts_of(element).size};
}

std::shared_ptr<Copy> make_copy(Call& call, Lender lender, Type element, std::size_t size) {
  const LoanTerms terms = terms_for(lender, element, size);
  std::shared_ptr<Copy> copy = call.thread().spare_copies.take(call.references.epoch(), terms);
  if (!copy) {
    copy = std::make_shared<Copy>();
    copy->memory = call.guest().lend_copy(terms);
  }
  copy->lender = lender;
  copy->element = element;
  return copy;
}

std::shared_ptr<Copy> lend_copy(Call& call, Lender lender, Type element, std::size_t size) {
  std::shared_ptr<Copy> copy = make_copy(call, lender, element, size);
  enter_copy(call, copy);
  return copy;
}

// Scans pass over reusable copies, so those need no protection on their way.
void enter_copy(Call& call, const std::shared_ptr<Copy>& copy) {
  if (copy->is_reusable) {
    if (!copy->change_state(Copy::kSpare, copy->memory.pointer)) {
      fail(Reason::kInvalidHandle, "the reference has just been revoked");
    }
    return;
  }
  Copies& table = call.context().table().copies;
  if (copy->memory.reusable == nullptr || !call.thread().spare_copies.add(table, call.references.epoch(), copy)) {
    call.extras().loan_in_transit = copy;
    table.add(copy, call.thread().number, call.references.epoch());
  }
}

std::shared_ptr<Copy> find_copy(Call& call, GuestPointer pointer, Lender lender) {
  if (pointer.is_null()) {
    fail(Reason::kNullPointer, "the pointer to release is null");
  }
  std::shared_ptr<Copy> copy = call.thread().spare_copies.find(call.references.epoch(), pointer.unchecked());
  if (!copy) {
    copy = call.context().table().copies.find(pointer.unchecked(), call.thread().number);
  }
  if (!copy) {
    fail(Reason::kJniMisuse,
         "the pointer is not on loan: it has been released or revoked, or is not one that JNI gave this thread");
  }
  const auto is_string = [](Lender each) { return each != Lender::kElements && each != Lender::kCritical; };
  if (copy->lender != lender && !(is_string(copy->lender) && is_string(lender))) {
    fail_for_lender(copy->lender);
  }
  return copy;
}

void fail_for_lender(Lender actual) {
  static constexpr const char* kLenderNames[] = {"Get<Type>ArrayElements", "GetPrimitiveArrayCritical",
                                                 "GetStringChars", "GetStringUTFChars", "GetStringCritical"};
  fail(Reason::kJniMisuse, "the pointer came from ", kLenderNames[static_cast<int>(actual)]);
}

void end_copy(Call& call, Copy& copy) {
  if (!(copy.is_reusable && call.thread().spare_copies.give_back(copy)) &&
      !call.context().table().copies.end(copy, call.thread().number)) {
    fail(Reason::kJniMisuse, "the pointer has just been released by another thread, or revoked");
  }
}

}  // namespace cheri_jni::boundary
