#include "jvm/boundary/lending.h"

namespace cheri_jni::boundary {

std::shared_ptr<Copy> lend_copy(Call& call, Lender lender, Type element, std::size_t size) {
  const bool is_array = lender == Lender::kElements || lender == Lender::kCritical;
  auto copy = std::make_shared<Copy>(Copy{{}, lender, element, nullptr});
  call.extras().loan_in_transit = copy;
  copy->memory = call.guest().lend_copy({size, is_array, facts_of(element).name, facts_of(element).size});
  if (lender == Lender::kCritical) {
    copy->original = std::make_unique_for_overwrite<std::byte[]>(size);
  }
  call.realm().ledger().copies.add(copy, call.thread().number, call.epoch());
  return copy;
}

std::shared_ptr<Copy> find_copy(Call& call, GuestPointer pointer, Lender lender) {
  if (pointer.is_null()) {
    fail(Reason::kNullPointer, "the pointer to release is null");
  }
  std::shared_ptr<Copy> copy = call.realm().ledger().copies.find(pointer.unchecked(), call.thread().number);
  if (!copy) {
    fail(Reason::kJniMisuse,
         "the pointer is not on loan: it has been released or revoked, or is not one that JNI gave this thread");
  }
  require_lender(copy->lender, lender);
  return copy;
}

void require_lender(Lender actual, Lender expected) {
  constexpr const char* kLenderNames[] = {"Get<Type>ArrayElements", "GetPrimitiveArrayCritical", "GetStringChars",
                                          "GetStringUTFChars", "GetStringCritical"};
  if (actual != expected) {
    fail(Reason::kJniMisuse, "the pointer came from ", kLenderNames[static_cast<int>(actual)]);
  }
}

void end_copy(Call& call, const Copy& copy) {
  if (!call.realm().ledger().copies.end(copy.memory.pointer, call.thread().number)) {
    fail(Reason::kJniMisuse, "the pointer has just been released by another thread, or revoked");
  }
}

}  // namespace cheri_jni::boundary
