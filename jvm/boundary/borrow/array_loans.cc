// JNI's functions that lend a primitive array's elements, and take them back. As on HotSpot, a critical section behaves
// as the array itself and Get<Type>ArrayElements as a copy, whichever of the two it really is.
#include "jvm/boundary/borrow/array_loans.h"

#include "jvm/boundary/borrow/copy_loans.h"
#include "jvm/boundary/checks/guest_input.h"
#include "jvm/boundary/functions/function_table.h"
#include "jvm/boundary/resources/array_transfer.h"
#include "jvm/boundary/resources/paged_array.h"
#include "jvm/jdk/hotspot.h"

namespace cheri_jni::boundary {
namespace {

using abi::ArrayUse;
using Loan = ArraysInPlace::Loan;

// A primitive array.
struct Elements {
  [[gnu::always_inline]] explicit Elements(const Object& array, Type likely = Type::kVoid) : object(array) {
    const ObjectKind kind = likely != Type::kVoid && array.is(array_of(likely)) ? array_of(likely) : array.array_kind();
    if (!is_primitive_array(kind)) {
      array.fail_as_not("a primitive array");
    }
    type = element_of(kind);
    length = array.array_length();
    size = size_as(type);
  }

  // HotSpot does not check the <Type> in a function's name, and copies one of those for each of the array's elements.
  // That is safe unless they are larger.
  [[gnu::always_inline]] static Elements named(const Object& array, Type named) {
    if (!array.is(array_of(named))) [[unlikely]] {
      require_room(array, named);
    }
    return Elements(array, named);
  }

  [[nodiscard]] jarray array() const { return static_cast<jarray>(object.get()); }
  [[nodiscard]] std::size_t size_as(Type named) const {
    return static_cast<std::size_t>(length) * facts_of(named).size;
  }

  const Object& object;
  Type type;
  jsize length;
  std::size_t size;

 private:
  [[gnu::noinline]] static void require_room(const Object& array, Type named) {
    for (const Type other : {Type::kBoolean, Type::kByte, Type::kChar, Type::kShort, Type::kInt, Type::kLong,
                             Type::kFloat, Type::kDouble}) {
      if (facts_of(other).size >= facts_of(named).size && array.is(array_of(other))) {
        return;
      }
    }
    static_cast<void>(array.as_array_of(named));
  }
};

[[gnu::always_inline]] inline bool can_lend_in_place(Call& call, const Elements& elements) {
  // A sandbox could put any byte in a boolean[], and -Xcheck:jni would copy the array at every step.
  return elements.type != Type::kBoolean && !jdk::hotspot.checks_jni && elements.size <= abi::kMaximumObjectSize &&
         !call.thread().arrays.is_full() && call.policy().arrays != ArrayMode::kCopy;
}

// Zero if the sandbox cannot have it so.
[[gnu::always_inline]] inline Word lend_in_place(Call& call, const Elements& elements, Lender lender, ArrayUse use) {
  Guest& guest = call.guest();
  const std::optional<Word> pointer = guest.reserve_in_place();
  if (pointer) {
    const Object& array = elements.object;
    const bool is_this_calls = array.local() != nullptr && array.local()->frame >= call.first_frame();
    GlobalReference own =
        is_this_calls ? GlobalReference() : GlobalReference(call.jni(), array.get(), Strength::kStrong);
    ArraysInPlace& arrays = call.thread().arrays;
    Loan& loan = arrays.add();
    loan.pointer = *pointer;
    loan.array = is_this_calls ? array.get() : own.get();
    loan.terms = {elements.size, true, facts_of(elements.type).name, facts_of(elements.type).size};
    loan.lender = lender;
    loan.element = elements.type;
    loan.context = &call.context();
    loan.epoch = call.epoch();
    loan.call = call.first_frame();
    loan.use = use;
    if (!is_this_calls) {
      loan.own_reference = std::move(own);
    }
    arrays.hold_one(call.jni(), guest, loan);
  }
  return pointer.value_or(0);
}

// One of this thread's loans that points at the array itself.
template <typename Predicate>
[[gnu::always_inline]] inline Loan* find_in_place(Call& call, const Elements& elements, const Predicate& is_wanted) {
  return call.thread().arrays.find_if(call.context(), [&](const Loan& loan) {
    return loan.terms.size == elements.size && !loan.copy && is_wanted(loan) &&
           loan.is_of(call.jni(), elements.array());
  });
}

CriticalCopies::Found find_critical_copy(Call& call, const Elements& elements) {
  return call.thread().arrays.critical_copies().find(call.jni(), call.context(), elements.array());
}

// Makes a loan that stands for a copy into one, under the same pointer. Getting the memory may mean a wait, in which
// the loan can be revoked.
[[gnu::noinline]] std::shared_ptr<Copy> make_real_copy(Call& call, const Loan& before) {
  const Word pointer = before.pointer;
  std::shared_ptr<Copy> copy = lend_copy(call, Lender::kElements, before.element, before.terms.size);
  Guest& guest = call.guest();
  Loan* loan = call.thread().arrays.find(call.context(), pointer);
  if (loan == nullptr) {
    fail(Reason::kJniMisuse, "an array that was on loan has just been revoked");
  }
  read_elements(call.jni(), static_cast<jarray>(loan->array), loan->element, 0,
                static_cast<jsize>(loan->terms.size / loan->terms.element_size), copy->memory.bytes.unchecked().data());
  call.thread().arrays.move_to_copy(call.jni(), guest, *loan, copy);
  return copy;
}

[[gnu::noinline]] void make_real_copies(Call& call, const Elements& elements) {
  while (const Loan* loan = find_in_place(call, elements, [](const Loan& each) { return each.stands_for_copy(); })) {
    make_real_copy(call, *loan);
  }
}

// Get<Type>ArrayElements and its release.

// Two loans can share the array itself only if neither writes.
[[gnu::noinline]] bool is_in_conflict(Call& call, const Elements& elements, ArrayUse use) {
  const auto conflicts = [&](const Loan& loan) { return use != ArrayUse::kReads || loan.use != ArrayUse::kReads; };
  return find_in_place(call, elements, conflicts) != nullptr || find_critical_copy(call, elements).copy;
}

[[gnu::noinline]] Word copy_elements(Call& call, const Elements& elements) {
  const ArrayAccess access(call, elements.object, false);
  const SharedMemory& memory = lend_copy(call, Lender::kElements, elements.type, elements.size)->memory;
  if (memory.is_on_other_core) {
    refresh_elements(call.jni(), elements.array(), elements.type, memory.bytes.unchecked());
  } else if (elements.size != 0) {
    read_elements(call.jni(), elements.array(), elements.type, 0, elements.length, memory.bytes.unchecked().data());
  }
  return memory.pointer;
}

Word get_elements(Call& call, Type named, Untrusted<jobject> handle, GuestPointer is_copy, ArrayUse use) {
  const Object array = call.unseal(handle);
  const Elements elements = Elements::named(array, named);
  const bool is_shared = call.policy().arrays == ArrayMode::kShared;
  const bool can_stand_for_copy = (use == ArrayUse::kReads || use == ArrayUse::kWrites) &&
                                  jdk::hotspot.collector_pins && elements.type == named && elements.size != 0 &&
                                  (call.thread().arrays.is_empty() || !is_in_conflict(call, elements, use));
  if ((is_shared || can_stand_for_copy) && can_lend_in_place(call, elements)) {
    if (const Word pointer = lend_in_place(call, elements, Lender::kElements, is_shared ? ArrayUse::kUnknown : use)) {
      report_is_copy(call, is_copy, !is_shared);
      return pointer;
    }
  }
  const Word pointer = copy_elements(call, elements);
  report_is_copy(call, is_copy, elements.size != 0);
  return pointer;
}

bool writes_back(jint mode) { return mode == 0 || mode == JNI_COMMIT; }
bool ends_loan(jint mode) { return mode == 0 || mode == JNI_ABORT; }

// The array need not be the one that was copied.
void write_back(Call& call, const Elements& target, Type named, const Copy& copy) {
  const ArrayAccess access(call, target.object, true);
  write_bytes(call.jni(), target.array(), target.type, copy.memory.bytes.unchecked().first(target.size_as(named)));
}

void require_enough_for(const Elements& target, Type named, std::size_t size) {
  if (target.size_as(named) > size) {
    fail(Reason::kJniMisuse, "the pointer came from another array, which is shorter");
  }
}

[[gnu::noinline]] void release_copy(Call& call, const Object& array, Type named, GuestPointer pointer, jint mode) {
  // HotSpot has nothing to copy or free in these cases.
  if ((pointer.is_null() && mode == JNI_ABORT) || (!writes_back(mode) && !ends_loan(mode)) ||
      (array.array_length() == 0 && !call.context().table().copies.find(pointer.unchecked(), call.thread().number))) {
    return;
  }
  const std::shared_ptr<Copy> copy = find_copy(call, pointer, Lender::kElements);
  if (mode == JNI_ABORT) {
    end_copy(call, *copy);
    return;
  }
  const Elements target = Elements::named(array, named);
  require_enough_for(target, named, copy->memory.bytes.size());
  // The loan ends first, so that a copy that has been overrun never reaches Java.
  if (mode == 0) {
    end_copy(call, *copy);
  }
  if (target.size != 0) {
    write_back(call, target, named, *copy);
  }
}

// For a loan in place whose writes are not already where the release wants them.
[[gnu::noinline]] void write_back_loan(Call& call, const Object& array, Type named, const Loan& loan) {
  const Elements target = Elements::named(array, named);
  if (!loan.stands_for_copy()) {
    fail(Reason::kJniMisuse, "the pointer came from another array");
  }
  require_enough_for(target, named, loan.terms.size);
  const std::shared_ptr<Copy> copy = loan.copy ? loan.copy : make_real_copy(call, loan);
  write_back(call, target, named, *copy);
}

void release_elements(Call& call, Type named, Untrusted<jobject> handle, GuestPointer pointer, jint mode) {
  const Object array = call.unseal(handle);
  ArraysInPlace& arrays = call.thread().arrays;
  Guest& guest = call.guest();
  Loan* loan = arrays.find(call.context(), pointer.unchecked());
  if (loan == nullptr) {
    release_copy(call, array, named, pointer, mode);
    return;
  }
  require_lender(loan->lender, Lender::kElements);
  if (writes_back(mode) && (loan->copy || !loan->is_of(call.jni(), array.get()))) [[unlikely]] {
    write_back_loan(call, array, named, *loan);
    static_cast<void>(call.guest());
    loan = arrays.find(call.context(), pointer.unchecked());
  }
  if (loan != nullptr && ends_loan(mode)) {
    arrays.remove(call.jni(), guest, *loan);
  }
}

// Critical sections.

[[gnu::noinline]] Word copy_critical(Call& call, const Elements& elements) {
  const auto copy = std::make_shared<Copy>(Lender::kCritical, elements.type);
  copy->array = GlobalReference(call.jni(), elements.array(), Strength::kStrong);
  if (elements.size == 0) {
    lend_copy(call, copy, 0);
  } else if (!lend_paged(call, elements.object, copy, elements.size)) {
    // The memory limit is checked before the host allocates as much again. The original is read from the array, and
    // before another thread can release the copy and so have the two compared.
    const TypeFacts& element = facts_of(elements.type);
    copy->memory = call.guest().lend_copy({elements.size, true, element.name, element.size});
    copy->original = std::make_unique_for_overwrite<std::byte[]>(elements.size);
    read_elements(call.jni(), elements.array(), elements.type, 0, elements.length, copy->original.get());
    refresh(copy->memory.bytes.unchecked(), copy->original.get());
    enter_copy(call, copy);
  }
  call.thread().arrays.critical_copies().add(call.jni(), copy, call.context(), call.first_frame());
  return copy->memory.pointer;
}

// Zero unless the thread has the array open already.
[[gnu::noinline]] Word open_again(Call& call, const Elements& elements) {
  make_real_copies(call, elements);
  static_cast<void>(call.guest());
  // A scan may be about to end a loan from an earlier call. A new one is the same memory all the same.
  const auto is_open = [](const Loan& loan) { return loan.lender == Lender::kCritical && !loan.kept; };
  if (Loan* loan = find_in_place(call, elements, is_open)) {
    ++loan->sections.open;
    return loan->pointer;
  }
  const auto [entry, copy] = find_critical_copy(call, elements);
  if (!copy || !call.context().table().copies.lend_again(*copy, call.thread().number)) {
    return 0;
  }
  call.extras().loan_in_transit = copy;
  ++entry->sections.open;
  read_critical_again(call.jni(), *copy);  // Another thread may have written it, after a JNI_COMMIT above all.
  return copy->memory.pointer;
}

Word get_critical(Call& call, Untrusted<jobject> handle, GuestPointer is_copy) {
  const Object array = call.unseal(handle);
  if (call.policy().log_sloppy_jni) {
    call.note_critical(true);
  }
  const Elements elements(array);
  Word pointer = call.thread().arrays.is_empty() ? 0 : open_again(call, elements);
  if (pointer == 0 && can_lend_in_place(call, elements)) {
    pointer = lend_in_place(call, elements, Lender::kCritical, ArrayUse::kUnknown);
  }
  if (pointer == 0) {
    pointer = copy_critical(call, elements);
  }
  report_is_copy(call, is_copy, false);
  return pointer;
}

// The loan ends first, so that a copy that has been overrun is not written back.
void release_critical_copy(Call& call, const CriticalCopies::Found& found, jint mode) {
  if (found.entry == nullptr || found.entry->sections.release(mode)) {
    if (found.entry != nullptr) {
      call.thread().arrays.critical_copies().remove(*found.entry);
    }
    end_copy(call, *found.copy);
  } else if (found.entry->call == 0) {
    found.entry->call = call.first_frame();
  }
  write_back_critical(call.jni(), *found.copy);
}

// HotSpot goes by the array, and ignores the pointer and the mode. Where its collector does not pin, it ignores the
// array too, so the pointer decides if the array is not open.
void release_critical(Call& call, Untrusted<jobject> handle, GuestPointer pointer, jint mode) {
  const Object array = call.unseal_or_null(handle);
  if (call.policy().log_sloppy_jni) {
    call.note_critical(false);
  }
  Guest& guest = call.guest();
  ArraysInPlace& arrays = call.thread().arrays;
  Loan* const by_pointer = arrays.find(call.context(), pointer.unchecked());
  const auto is_named = [&](const Loan& each) {
    return each.lender == Lender::kCritical && each.is_of(call.jni(), array.get());
  };
  Loan* loan = by_pointer != nullptr && is_named(*by_pointer) ? by_pointer : arrays.find_if(call.context(), is_named);
  if (loan == nullptr) {
    CriticalCopies::Found found = arrays.critical_copies().find(call.jni(), call.context(), array.get());
    if (!found.copy && by_pointer == nullptr) {
      found = arrays.critical_copies().find(call.context(), pointer.unchecked());
      found.copy = found.copy ? found.copy : find_copy(call, pointer, Lender::kCritical);  // Another thread's.
    }
    if (found.copy) {
      release_critical_copy(call, found, mode);
      return;
    }
    loan = by_pointer;
    require_lender(loan->lender, Lender::kCritical);
  }
  if (loan->sections.release(mode)) {
    arrays.remove(call.jni(), guest, *loan);
  }
}

}  // namespace

void ArrayAccess::prepare(const Object& array, bool writes) {
  const Elements elements(array);
  if (writes) {
    make_real_copies(call_, elements);
  }
  if (const std::shared_ptr<Copy> copy = find_critical_copy(call_, elements).copy) {
    write_back_critical(call_.jni(), *copy);
    changes_critical_copy_ = writes;
  }
}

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
