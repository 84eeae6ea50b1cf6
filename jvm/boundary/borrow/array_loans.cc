#include "jvm/boundary/borrow/array_loans.h"

#include "jvm/boundary/borrow/copy_loans.h"
#include "jvm/boundary/checks/guest_input.h"
#include "jvm/boundary/resources/array_transfer.h"
#include "jvm/boundary/resources/paged_array.h"
#include "jvm/jdk/hotspot.h"

namespace cheri_jni::boundary {
namespace {

using abi::ArrayUse;
using Loan = ArraysInPlace::Loan;

[[gnu::always_inline]] inline bool can_lend_in_place(Call& call, const PrimitiveArray& array) {
  // A sandbox could put any byte in a boolean[], and -Xcheck:jni would copy the array at every step.
  return array.element != Type::kBoolean && !jdk::hotspot.checks_jni && array.size() <= abi::kMaximumObjectSize &&
         !call.thread().arrays.is_full() && call.policy().arrays != ArrayMode::kCopy;
}

// Whether the array's reference is a local one of this very call's. A loan can then do without one of its own for now.
[[gnu::always_inline]] inline bool is_named_by_call(const Call& call, const PrimitiveArray& array) {
  return array.object.local() != nullptr && array.object.local()->frame >= call.references.first_frame();
}

// The caller says what it is of, and then holds it.
[[gnu::always_inline]] inline Loan& add_loan(Call& call, Word pointer, Lender lender, Type element, std::size_t size,
                                             ArrayUse use) {
  Loan& loan = call.thread().arrays.add();
  loan.pointer = pointer;
  loan.terms = terms_for(lender, element, size);
  loan.lender = lender;
  loan.element = element;
  loan.owner = &call.context();
  loan.epoch = call.references.epoch();
  loan.call = call.references.first_frame();
  loan.use = use;
  return loan;
}

// Null if the sandbox cannot have it so.
[[gnu::always_inline]] inline Loan* lend_in_place(Call& call, const PrimitiveArray& array, Lender lender,
                                                  ArrayUse use) {
  Guest& guest = call.guest();
  const std::optional<Word> pointer = guest.reserve_in_place();
  if (pointer) {
    const bool is_this_calls = is_named_by_call(call, array);
    GlobalReference own =
        is_this_calls ? GlobalReference() : GlobalReference(call.jni(), array.get(), Strength::kStrong);
    Loan& loan = add_loan(call, *pointer, lender, array.element, array.size(), use);
    loan.array = is_this_calls ? array.get() : own.get();
    if (!is_this_calls) {
      loan.own_reference = std::move(own);
    }
    call.thread().arrays.hold_one(call.jni(), guest, loan);
    return &loan;
  }
  return nullptr;
}

// One of this thread's loans that points at the array itself.
template <typename Predicate>
[[gnu::always_inline]] inline Loan* find_in_place(Call& call, const PrimitiveArray& array, const Predicate& is_wanted) {
  return call.thread().arrays.find_if(call.context(), [&](const Loan& loan) {
    return loan.is_in_java_heap() && loan.terms.size == array.size() && is_wanted(loan) &&
           loan.is_of(call.jni(), array.get());
  });
}

CriticalCopies::Found find_critical_copy(Call& call, const PrimitiveArray& array) {
  return call.thread().arrays.critical_copies().find(call.jni(), call.context(), array.get(), array.size());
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

[[gnu::noinline]] void make_real_copies(Call& call, const PrimitiveArray& array) {
  while (const Loan* loan = find_in_place(call, array, [](const Loan& each) { return each.stands_for_copy(); })) {
    make_real_copy(call, *loan);
  }
}

// Brackets the host's own access to an array's elements. A critical section sees such a write, and has its own seen.
// The result of Get<Type>ArrayElements does not change with it.
class ArrayAccess {
 public:
  ArrayAccess(Call& call, const PrimitiveArray& array, bool writes) : call_(call) {
    if (call.thread().arrays.has_any_of_size(array.size())) [[unlikely]] {
      prepare(array, writes);
    }
  }
  ArrayAccess(const ArrayAccess&) = delete;
  ~ArrayAccess() {
    if (changes_critical_copy_) [[unlikely]] {
      static_cast<void>(call_.java());  // The change is then fetched before the sandbox runs.
    }
  }

 private:
  [[gnu::noinline]] void prepare(const PrimitiveArray& array, bool writes) {
    if (writes) {
      make_real_copies(call_, array);
    }
    if (const std::shared_ptr<Copy> copy = find_critical_copy(call_, array).copy) {
      write_back_critical(call_.jni(), *copy, array.get());
      changes_critical_copy_ = writes;
    }
  }

  Call& call_;
  bool changes_critical_copy_ = false;
};

// Get<Type>ArrayElements and its release.

// Two loans can share the array itself only if neither writes. Held arrays are told apart by their addresses, which
// needs no call to the JVM. One that has no address has just been revoked.
[[gnu::always_inline]] inline bool is_in_conflict(Call& call, const PrimitiveArray& array, const Loan& loan) {
  ArraysInPlace& arrays = call.thread().arrays;
  const auto conflicts = [&](const Loan& other) {
    return &other != &loan && (other.address == loan.address || other.address == nullptr || loan.address == nullptr) &&
           (loan.use != ArrayUse::kReads || other.use != ArrayUse::kReads);
  };
  return arrays.find_if(call.context(), conflicts) != nullptr ||
         (!arrays.critical_copies().is_empty() && find_critical_copy(call, array).copy);
}

// Zero if there is no room.
[[gnu::always_inline]] inline Word lend_small_copy(Call& call, const PrimitiveArray& array, ArrayUse use) {
  Guest& guest = call.guest();
  const ArrayAccess access(call, array, false);
  std::byte* room = call.thread().arrays.room_for_small_copy(array.size());
  const std::optional<Word> pointer = room != nullptr ? guest.reserve_in_place() : std::nullopt;
  if (pointer) {
    read_elements(call.jni(), array.get(), array.element, 0, array.length, room);
    adopt_small_copy(call, *pointer, array.element, {room, array.size()}, use);
  }
  return pointer.value_or(0);
}

[[gnu::noinline]] Word copy_elements(Call& call, const PrimitiveArray& array) {
  const ArrayAccess access(call, array, false);
  const std::shared_ptr<Copy> copy = lend_copy(call, Lender::kElements, array.element, array.size());
  const SharedMemory& memory = copy->memory;
  if (memory.is_on_other_core) {
    refresh_elements(call.jni(), array.get(), array.element, memory.bytes);
  } else if (array.size() != 0) {
    read_elements(call.jni(), array.get(), array.element, 0, array.length, memory.bytes.unchecked().data());
  }
  return memory.pointer;
}

bool writes_back(GuestInteger<jint> mode) { return mode == 0 || mode == JNI_COMMIT; }
bool ends_loan(GuestInteger<jint> mode) { return mode == 0 || mode == JNI_ABORT; }

// An array that a copy of `size` bytes can fill. It need not be the one that was copied.
class WriteBackTarget {
 public:
  WriteBackTarget(const PrimitiveArray& array, Type named, std::size_t size)
      : array_(array), size_(array.size_as(named)) {
    if (size_ > size) {
      fail(Reason::kJniMisuse, "the pointer came from another array, which is shorter");
    }
  }

  void write(Call& call, SharedBytes copy) const {
    if (size_ != 0) {
      const ArrayAccess access(call, array_, true);
      write_bytes(call.jni(), array_.get(), array_.element, copy.first(size_));
    }
  }

 private:
  const PrimitiveArray array_;
  const std::size_t size_;
};

[[gnu::noinline]] void release_copy(Call& call, const Object& array, Type named, GuestPointer pointer,
                                    GuestInteger<jint> mode) {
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
  const WriteBackTarget target({array, named, PrimitiveArray::Elements::kNoSmaller}, named, copy->memory.bytes.size());
  // The loan ends first, so that a copy that has been overrun never reaches Java.
  if (mode == 0) {
    end_copy(call, *copy);
  }
  target.write(call, copy->memory.bytes);
}

// For a loan in place whose writes are not already where the release wants them.
[[gnu::noinline]] void write_back_loan(Call& call, const Object& array, Type named, const Loan& loan) {
  const PrimitiveArray checked(array, named, PrimitiveArray::Elements::kNoSmaller);
  if (!loan.stands_for_copy()) {
    fail(Reason::kJniMisuse, "the pointer came from another array");
  }
  const WriteBackTarget target(checked, named, loan.terms.size);
  if (loan.small_copy != nullptr) {
    target.write(call, loan.copied_bytes());
    return;
  }
  const std::shared_ptr<Copy> copy = loan.copy ? loan.copy : make_real_copy(call, loan);
  target.write(call, copy->memory.bytes);
}

[[gnu::always_inline]] inline void release_in_place(Call& call, Guest& guest, const Object& array, Type named,
                                                    LoanFrom<Lender::kElements> checked, GuestInteger<jint> mode) {
  ArraysInPlace& arrays = call.thread().arrays;
  Loan* loan = &checked.loan;
  if (writes_back(mode) && (!loan->is_in_java_heap() || !loan->is_of(call.jni(), array.get()))) {
    const Word pointer = loan->pointer;
    write_back_loan(call, array, named, *loan);
    static_cast<void>(call.guest());
    loan = arrays.find(call.context(), pointer);
  }
  if (loan != nullptr && ends_loan(mode)) {
    arrays.remove(call.jni(), guest, *loan);
  }
}

// Critical sections.

[[gnu::always_inline]] inline void close_section(Call& call, Guest& guest, LoanFrom<Lender::kCritical> checked,
                                                 GuestInteger<jint> mode) {
  if (checked.loan.sections.release(mode)) {
    call.thread().arrays.remove(call.jni(), guest, checked.loan);
  }
}

// Null unless that kind of sandbox can make the copy where it touches it, and that pays.
std::shared_ptr<Copy> make_paged_copy(Call& call, const PrimitiveArray& array) {
  std::shared_ptr<PagedArray> pager;
  const auto make_pager = [&] {
    GlobalReference reference(call.jni(), array.get(), Strength::kStrong);
    return pager = std::make_shared<PagedArray>(std::move(reference), array.element);
  };
  std::optional<SharedMemory> memory =
      call.guest().lend_on_demand(terms_for(Lender::kCritical, array.element, array.size()), std::ref(make_pager));
  if (!memory) {
    return nullptr;
  }
  auto copy = std::make_shared<Copy>();
  copy->memory = std::move(*memory);
  copy->lender = Lender::kCritical;
  copy->element = array.element;
  copy->paged = std::move(pager);
  return copy;
}

// The memory limit has been checked before the host allocates as much again. The original is read from the array, and
// before another thread can release the copy and so have the two compared.
std::shared_ptr<Copy> make_whole_copy(Call& call, const PrimitiveArray& array) {
  std::shared_ptr<Copy> copy = make_copy(call, Lender::kCritical, array.element, array.size());
  if (array.length != 0) {
    std::byte* original = copy->original.reserve(copy->memory.bytes);
    read_elements(call.jni(), array.get(), array.element, 0, array.length, original);
    if (copy->memory.is_on_other_core) {
      refresh(copy->memory.bytes, original);
    } else {
      copy->memory.bytes.copy_from({original, array.size()});
    }
  }
  return copy;
}

[[gnu::noinline]] Word copy_critical(Call& call, const PrimitiveArray& array) {
  constexpr std::size_t kTooSmallToPage = 16 << 10;
  std::shared_ptr<Copy> copy = array.size() > kTooSmallToPage ? make_paged_copy(call, array) : nullptr;
  if (!copy) {
    copy = make_whole_copy(call, array);
  }
  // -Xcheck:jni lets no nested call use a local reference, and a thread that detaches loses them.
  const bool can_use_local = is_named_by_call(call, array) && call.native_owner != nullptr && !jdk::hotspot.checks_jni;
  jobject reference = can_use_local ? array.get() : keep_array(call.jni(), *copy, array.get());
  enter_copy(call, copy);
  const Word pointer = copy->memory.pointer;
  call.thread().arrays.critical_copies().add(call.jni(), std::move(copy), call.context(), reference,
                                             call.references.first_frame());
  return pointer;
}

// Zero unless the thread has the array open already.
[[gnu::noinline]] Word open_again(Call& call, const PrimitiveArray& array) {
  make_real_copies(call, array);
  static_cast<void>(call.guest());
  // A scan may be about to end a loan from an earlier call. A new one is the same memory all the same.
  const auto is_open = [](const Loan& loan) { return loan.lender == Lender::kCritical && !loan.kept; };
  if (Loan* loan = find_in_place(call, array, is_open)) {
    ++loan->sections.open;
    return loan->pointer;
  }
  const auto [entry, copy] = find_critical_copy(call, array);
  if (!copy || !call.context().table().copies.lend_again(*copy, call.thread().number)) {
    return 0;
  }
  call.extras().loan_in_transit = copy;
  ++entry->sections.open;
  // Another thread may have written it, after a JNI_COMMIT above all.
  read_critical_again(call.jni(), *copy, array.get());
  return copy->memory.pointer;
}

// In these three the loan ends first, so that a copy that has been overrun is not written back.
void release_critical_copy(Call& call, const CriticalCopies::Found& found, GuestInteger<jint> mode) {
  Copy& copy = *found.copy;
  jobject array = found.entry->array;
  GlobalReference reference;  // A spare copy must not keep the array alive.
  if (found.entry->sections.release(mode)) {
    call.thread().arrays.critical_copies().remove(*found.entry);
    end_copy(call, copy);
    if (copy.is_reusable && copy.has_array) {
      copy.has_array = false;
      reference = std::move(copy.array);
    }
  } else if (found.entry->call == 0) {
    found.entry->call = call.references.first_frame();
  }
  write_back_critical(call.jni(), copy, array);
}

[[gnu::noinline]] bool release_if_just_opened(Call& call, const Object& array) {
  const std::shared_ptr<Copy> copy =
      call.thread().arrays.critical_copies().take_if_just_opened(call.context(), array.get());
  if (copy) {
    end_copy(call, *copy);
    write_back_critical(call.jni(), *copy, array.get());
  }
  return copy != nullptr;
}

// Only its own thread can use the local reference that it may have been taken with. This one must name the array then.
[[gnu::noinline]] void release_other_threads_copy(Call& call, const Object& named, GuestPointer pointer) {
  const std::shared_ptr<Copy> copy = find_copy(call, pointer, Lender::kCritical);
  const bool has_array = copy->has_array;
  if (!has_array &&
      (!named || !named.is(array_of(copy->element)) || PrimitiveArray(named).size() != copy->memory.bytes.size())) {
    fail(Reason::kJniMisuse, "the pointer came from another array, on another thread");
  }
  end_copy(call, *copy);
  write_back_critical(call.jni(), *copy, has_array ? copy->array.get() : named.get());
}

}  // namespace

[[gnu::always_inline]] void adopt_small_copy(Call& call, Word pointer, Type element, SharedBytes copy, ArrayUse use) {
  Loan& loan = add_loan(call, pointer, Lender::kElements, element, copy.size(), use);
  loan.array = nullptr;
  loan.small_copy = copy.unchecked().data();
  call.thread().arrays.hold_one(call.jni(), call.arrays.guest(), loan);
}

[[gnu::always_inline]] LentElements lend_elements(Call& call, const PrimitiveArray& array, Type named, ArrayUse use) {
  const bool is_shared = call.policy().arrays == ArrayMode::kShared;
  const bool can_stand_for_copy = use != ArrayUse::kUnknown && array.element == named && array.length != 0;
  const bool can_lend = (is_shared || can_stand_for_copy) && can_lend_in_place(call, array);
  const bool can_pin = jdk::hotspot.collector_pins;
  if (can_lend && !is_shared && (!can_pin || array.size() <= kQuickerCopiedThanPinned)) {
    if (const Word pointer = lend_small_copy(call, array, use)) {
      return {pointer, true};
    }
  }
  if (can_lend && (is_shared || can_pin)) {
    if (Loan* loan = lend_in_place(call, array, Lender::kElements, is_shared ? ArrayUse::kUnknown : use)) {
      if (is_shared || !is_in_conflict(call, array, *loan)) [[likely]] {
        return {loan->pointer, !is_shared};
      }
      call.thread().arrays.remove(call.jni(), call.guest(), *loan);
    }
  }
  return {copy_elements(call, array), array.length != 0};
}

[[gnu::always_inline]] void release_elements(Call& call, const Object& array, Type named, GuestPointer pointer,
                                             GuestInteger<jint> mode) {
  Guest& guest = call.guest();
  if (Loan* loan = call.thread().arrays.find(call.context(), pointer.unchecked())) {
    release_in_place(call, guest, array, named, LoanFrom<Lender::kElements>(*loan), mode);
  } else {
    release_copy(call, array, named, pointer, mode);
  }
}

[[gnu::always_inline]] Word lend_critical(Call& call, const PrimitiveArray& array) {
  Word pointer = call.thread().arrays.has_any_of_size(array.size()) ? open_again(call, array) : 0;
  if (pointer == 0 && can_lend_in_place(call, array)) {
    const Loan* loan = lend_in_place(call, array, Lender::kCritical, ArrayUse::kUnknown);
    pointer = loan != nullptr ? loan->pointer : 0;
  }
  return pointer != 0 ? pointer : copy_critical(call, array);
}

// HotSpot goes by the array, and ignores the pointer and the mode. Where its collector does not pin, it ignores the
// array too, so the pointer decides if the array is not open.
[[gnu::always_inline]] void release_critical(Call& call, const Object& array, GuestPointer pointer,
                                             GuestInteger<jint> mode) {
  Guest& guest = call.guest();
  ArraysInPlace& arrays = call.thread().arrays;
  if (!arrays.critical_copies().is_empty() && mode != JNI_COMMIT && release_if_just_opened(call, array)) {
    return;
  }
  Loan* const by_pointer = arrays.find(call.context(), pointer.unchecked());
  const auto is_named = [&](const Loan& each) {
    return each.lender == Lender::kCritical && each.is_of(call.jni(), array.get());
  };
  Loan* loan = by_pointer != nullptr && is_named(*by_pointer) ? by_pointer : arrays.find_if(call.context(), is_named);
  if (loan == nullptr) {
    CriticalCopies::Found found = arrays.critical_copies().find(call.jni(), call.context(), array.get());
    if (!found.copy && by_pointer == nullptr) {
      found = arrays.critical_copies().find(call.context(), pointer.unchecked());
      if (!found.copy) {
        release_other_threads_copy(call, array, pointer);
        return;
      }
    }
    if (found.copy) {
      release_critical_copy(call, found, mode);
      return;
    }
    loan = by_pointer;
  }
  close_section(call, guest, LoanFrom<Lender::kCritical>(*loan), mode);
}

// Goes through a buffer of the host's, so the JVM never follows a sandbox's pointer.
[[gnu::always_inline]] void copy_range(Call& call, const PrimitiveArray& array, const Range& range, Direction direction,
                                       GuestPointer pointer) {
  alignas(jlong) std::byte buffer[8192];
  const ArrayAccess access(call, array, direction == Direction::kToJava);
  const std::size_t element_size = facts_of(array.element).size;
  for (jsize done = 0; done < range.count;) {
    const jsize step = std::min(range.count - done, static_cast<jsize>(sizeof(buffer) / element_size));
    const std::span bytes(buffer, step * element_size);
    if (direction == Direction::kToSandbox) {
      read_elements(call.jni(), array.get(), array.element, range.start + done, step, buffer);
      call.guest().write(advance(pointer, done * element_size), bytes);
    } else {
      call.guest().read(advance(pointer, done * element_size), bytes);
      write_elements(call.jni(), array.get(), array.element, range.start + done, step, buffer);
    }
    done += step;
  }
}

}  // namespace cheri_jni::boundary
