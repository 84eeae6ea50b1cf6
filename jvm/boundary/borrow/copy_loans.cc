#include "jvm/boundary/borrow/copy_loans.h"

namespace cheri_jni::boundary {

std::shared_ptr<Copy> lend_copy(Call& call, Lender lender, Type element, std::size_t size) {
  return lend_copy(call, std::make_shared<Copy>(lender, element), size);
}

std::shared_ptr<Copy> lend_copy(Call& call, std::shared_ptr<Copy> copy, std::size_t size) {
  const bool is_array = copy->lender == Lender::kElements || copy->lender == Lender::kCritical;
  const TypeFacts& element = facts_of(copy->element);
  call.extras().loan_in_transit = copy;
  copy->memory = call.guest().lend_copy({size, is_array, element.name, element.size});
  enter_copy(call, copy);
  return copy;
}

void enter_copy(Call& call, const std::shared_ptr<Copy>& copy) {
  static std::atomic<std::uint64_t> last_call = 0;
  CallExtras& extras = call.extras();
  if (extras.number == 0) {
    extras.number = ++last_call;
  }
  copy->call = extras.number;
  extras.loan_in_transit = copy;
  call.context().table().copies.add(copy, call.thread().number, call.epoch());
}

void Call::abandon() {
  if (!extras_ || extras_->number == 0) {
    return;
  }
  Copies& copies = context_.table().copies;
  std::vector<Word> pointers;
  copies.list(pointers, false);
  for (const Word pointer : pointers) {
    if (const std::shared_ptr<Copy> copy = copies.find(pointer, thread_.number);
        copy && copy->call == extras_->number) {
      copies.end(pointer, thread_.number);
    }
  }
}

std::shared_ptr<Copy> find_copy(Call& call, GuestPointer pointer, Lender lender) {
  if (pointer.is_null()) {
    fail(Reason::kNullPointer, "the pointer to release is null");
  }
  std::shared_ptr<Copy> copy = call.context().table().copies.find(pointer.unchecked(), call.thread().number);
  if (!copy) {
    fail(Reason::kJniMisuse,
         "the pointer is not on loan: it has been released or revoked, or is not one that JNI gave this thread");
  }
  require_lender(copy->lender, lender);
  return copy;
}

[[gnu::always_inline]] void require_lender(Lender actual, Lender expected) {
  static constexpr const char* kLenderNames[] = {"Get<Type>ArrayElements", "GetPrimitiveArrayCritical",
                                                 "GetStringChars", "GetStringUTFChars", "GetStringCritical"};
  if (actual != expected) {
    fail(Reason::kJniMisuse, "the pointer came from ", kLenderNames[static_cast<int>(actual)]);
  }
}

void end_copy(Call& call, const Copy& copy) {
  if (!call.context().table().copies.end(copy.memory.pointer, call.thread().number)) {
    fail(Reason::kJniMisuse, "the pointer has just been released by another thread, or revoked");
  }
}

}  // namespace cheri_jni::boundary
