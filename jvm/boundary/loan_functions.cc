// JNI's functions that lend a primitive array's elements, and take them back.
#include <cstring>

#include "jvm/boundary/array_transfer.h"
#include "jvm/boundary/call.h"
#include "jvm/boundary/function_table.h"
#include "jvm/boundary/guest_input.h"
#include "jvm/boundary/jvm.h"
#include "jvm/boundary/lending.h"
#include "jvm/boundary/paged_array.h"

namespace cheri_jni::boundary {
namespace {

[[gnu::always_inline]] inline bool should_lend_in_place(Call& call, Lender lender, Type element, std::size_t size) {
  // A sandbox could put any byte in a boolean[], and -Xcheck:jni would copy the array at every step.
  if (element == Type::kBoolean || jvm.checks_jni || size > abi::kMaximumObjectSize || call.thread().arrays.is_full()) {
    return false;
  }
  const ArrayMode mode = call.policy().arrays;
  if (mode != ArrayMode::kAuto) {
    return mode == ArrayMode::kShared;
  }
  // An element pointer may outlive its call, and by the next one a virtual thread may be on another carrier.
  return lender == Lender::kCritical || (jvm.collector_pins && !call.thread().is_carrier(call.jni()));
}

[[gnu::always_inline]] inline std::optional<Word> lend_in_place(Call& call, const Object& array, Lender lender,
                                                                Type element, std::size_t size) {
  Guest& guest = call.guest();
  const std::optional<Word> pointer = guest.reserve_in_place();
  if (pointer) {
    const bool is_this_calls = array.local() != nullptr && array.local()->frame >= call.first_frame();
    GlobalReference own =
        is_this_calls ? GlobalReference() : GlobalReference(call.jni(), array.get(), Strength::kStrong);
    ArraysInPlace& arrays = call.thread().arrays;
    ArraysInPlace::Loan& loan = arrays.add();
    loan.pointer = *pointer;
    loan.array = is_this_calls ? array.get() : own.get();
    loan.terms = {size, true, facts_of(element).name, facts_of(element).size};
    loan.lender = lender;
    loan.element = element;
    loan.realm = &call.realm();
    loan.epoch = call.epoch();
    loan.call = call.first_frame();
    if (!is_this_calls) {
      loan.own_reference = std::move(own);
    }
    arrays.hold_one(call.jni(), guest, loan);
  }
  return pointer;
}

[[gnu::noinline]] Word lend_array_as_copy(Call& call, const Object& array, Lender lender, Type element,
                                          GuestPointer is_copy) {
  const jsize length = array.array_length();
  const std::size_t size = static_cast<std::size_t>(length) * facts_of(element).size;
  const auto copy = std::make_shared<Copy>(Copy{{}, lender, element, nullptr});
  // HotSpot never copies a critical array, so a library that does not ask may count on keeping what it wrote.
  copy->discards_on_abort = lender != Lender::kCritical || !is_copy.is_null();
  auto* source = static_cast<jarray>(array.get());
  if (lender != Lender::kCritical || size == 0) {
    const SharedMemory& memory = lend_copy(call, copy, size)->memory;
    if (memory.is_on_other_core) {
      refresh_elements(call.jni(), source, element, memory.bytes);
    } else if (size != 0) {
      read_elements(call.jni(), source, element, 0, length, memory.bytes.data());
    }
  } else if (!lend_paged(call, array, copy, size)) {
    // The original is read from the array, and before the sandbox can have it compared with anything.
    copy->original = std::make_unique_for_overwrite<std::byte[]>(size);
    read_elements(call.jni(), source, element, 0, length, copy->original.get());
    refresh(lend_copy(call, copy, size)->memory.bytes, copy->original.get());
  }
  report_is_copy(call, is_copy, true);
  return copy->memory.pointer;
}

[[gnu::always_inline]] inline Word lend_array(Call& call, const Object& array, Lender lender, Type element,
                                              GuestPointer is_copy) {
  const std::size_t size = static_cast<std::size_t>(array.array_length()) * facts_of(element).size;
  if (should_lend_in_place(call, lender, element, size)) {
    if (const std::optional<Word> pointer = lend_in_place(call, array, lender, element, size)) {
      report_is_copy(call, is_copy, false);
      return *pointer;
    }
  }
  return lend_array_as_copy(call, array, lender, element, is_copy);
}

[[gnu::noinline]] void release_copy(Call& call, const Object& array, Lender lender, Type element, GuestPointer pointer,
                                    jint mode) {
  const std::shared_ptr<Copy> copy = find_copy(call, pointer, lender);
  const std::span<std::byte> bytes = copy->memory.bytes;
  const jsize length = array.array_length();
  if (copy->element != element || bytes.size() != static_cast<std::size_t>(length) * facts_of(element).size) {
    fail(Reason::kJniMisuse, "the pointer came from another array");
  }
  if (lender == Lender::kCritical) {
    std::vector<Word>& committed = call.extras().committed_criticals;
    std::erase(committed, copy->memory.pointer);
    if (mode == JNI_COMMIT) {
      committed.push_back(copy->memory.pointer);
    }
  }
  // The loan ends first, so that a copy that has been overrun never reaches Java.
  if (mode != JNI_COMMIT) {
    end_copy(call, *copy);
  }
  if ((mode == JNI_ABORT && copy->discards_on_abort) || bytes.empty()) {
    return;
  }
  if (copy->paged) {
    copy->paged->write_back(call.jni(), static_cast<jarray>(array.get()), bytes);
  } else if (copy->original) {
    write_changes(call.jni(), static_cast<jarray>(array.get()), element, 0, bytes, copy->original.get());
  } else {
    write_elements(call.jni(), static_cast<jarray>(array.get()), element, 0, length, bytes.data());
  }
}

// In place there is nothing to commit or discard, as `isCopy` told the sandbox.
[[gnu::always_inline]] inline void release_array(Call& call, const Object& array, Lender lender, Type element,
                                                 GuestPointer pointer, jint mode) {
  if (mode != 0 && mode != JNI_COMMIT && mode != JNI_ABORT) {
    fail(Reason::kJniMisuse, "the mode is ", mode, ", not 0, JNI_COMMIT or JNI_ABORT");
  }
  Guest& guest = call.guest();
  ArraysInPlace::Loan* loan = call.thread().arrays.find(call.realm(), pointer.unchecked());
  if (loan == nullptr) {
    release_copy(call, array, lender, element, pointer, mode);
    return;
  }
  require_lender(loan->lender, lender);
  if (loan->array != array.get() && !call.jni()->IsSameObject(loan->array, array.get())) {
    fail(Reason::kJniMisuse, "the pointer came from another array");
  }
  if (mode != JNI_COMMIT) {
    call.thread().arrays.remove(call.jni(), guest, *loan);
  } else if (lender == Lender::kCritical) {
    loan->ends_with_call = true;
  }
}

Word get_elements(Call& call, Type element, Untrusted<jobject> handle, GuestPointer is_copy) {
  const Object array = call.unseal(handle);
  static_cast<void>(array.as_array_of(element));
  return lend_array(call, array, Lender::kElements, element, is_copy);
}

void release_elements(Call& call, Type element, Untrusted<jobject> handle, GuestPointer pointer, jint mode) {
  const Object array = call.unseal(handle);
  static_cast<void>(array.as_array_of(element));
  release_array(call, array, Lender::kElements, element, pointer, mode);
}

Type primitive_element(const Object& array) {
  const Sort sort = array.array_sort();
  if (!is_primitive_array(sort)) {
    array.fail_as_not("a primitive array");
  }
  return element_of(sort);
}

Word get_critical(Call& call, Untrusted<jobject> handle, GuestPointer is_copy) {
  const Object array = call.unseal(handle);
  if (call.policy().log_sloppy_jni) {
    call.note_critical(true);
  }
  return lend_array(call, array, Lender::kCritical, primitive_element(array), is_copy);
}

void release_critical(Call& call, Untrusted<jobject> handle, GuestPointer pointer, jint mode) {
  const Object array = call.unseal(handle);
  if (call.policy().log_sloppy_jni) {
    call.note_critical(false);
  }
  release_array(call, array, Lender::kCritical, primitive_element(array), pointer, mode);
}

}  // namespace

void add_loan_functions(FunctionTable& table) {
#define CHERI_JNI_ADD(Name, ...)                                                       \
  table.add<get_elements>(CHERI_JNI_SLOT(Get##Name##ArrayElements)).of(Type::k##Name); \
  table.add<release_elements>(CHERI_JNI_SLOT(Release##Name##ArrayElements))            \
      .of(Type::k##Name)                                                               \
      .pending(WhenPending::kSetAside);
  CHERI_JNI_EACH_PRIMITIVE(CHERI_JNI_ADD)
#undef CHERI_JNI_ADD
  table.add<get_critical>(CHERI_JNI_SLOT(GetPrimitiveArrayCritical));
  table.add<release_critical>(CHERI_JNI_SLOT(ReleasePrimitiveArrayCritical)).pending(WhenPending::kSetAside);
}

}  // namespace cheri_jni::boundary
