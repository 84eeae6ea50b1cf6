#include "jvm/boundary/entry/argument_arrays.h"

#include "jvm/boundary/borrow/array_loans.h"
#include "jvm/boundary/borrow/copy_loans.h"
#include "jvm/boundary/entry/native_method.h"
#include "jvm/boundary/functions/function_table.h"
#include "jvm/boundary/resources/array_transfer.h"
#include "jvm/jdk/hotspot.h"

namespace cheri_jni::boundary {
namespace {

// The <Type> of one of the seven functions from byte to double. A boolean[] is never lent so.
std::optional<Type> number_type_of(Word operation, const FunctionSlot& for_bytes) {
  constexpr auto kFirst = static_cast<Word>(Type::kByte);
  static_assert(static_cast<Word>(Type::kDouble) - kFirst ==
                CHERI_JNI_SLOT(GetDoubleArrayElements).index - CHERI_JNI_SLOT(GetByteArrayElements).index);
  const Word distance = operation - (CHERI_JNI_ENV_FUNCTION + for_bytes.index);
  return distance <= static_cast<Word>(Type::kDouble) - kFirst ? std::optional(static_cast<Type>(kFirst + distance))
                                                               : std::nullopt;
}

}  // namespace

ArgumentArrays::ArgumentArrays(Call& call, const FastCall& fast_call)
    : call_(call),
      fast_call_(fast_call),
      may_copy_(call.policy().arrays == ArrayMode::kAuto && !jdk::hotspot.checks_jni),
      loans_(call.thread().arrays),
      quota_(call.context().quota),
      instance_(call.context().instance),
      env_(call.jni()) {}

[[gnu::always_inline]] inline std::byte* ArgumentArrays::copy_of(const Array& array) const {
  return buffer_ + (&array - arrays_.data()) * kQuickerCopiedThanPinned;
}

[[gnu::always_inline]] std::optional<Word> ArgumentArrays::serve(Guest& guest, Word operation,
                                                                 const HostArguments& words) {
  // No reference has been deleted, so only a revocation can have ended one.
  if (is_revoked()) [[unlikely]] {
    return std::nullopt;
  }
  if (const std::optional<Type> named = number_type_of(operation, CHERI_JNI_SLOT(GetByteArrayElements))) {
    return lend(guest, *named, words);
  }
  if (const std::optional<Type> named = number_type_of(operation, CHERI_JNI_SLOT(ReleaseByteArrayElements))) {
    return release(*named, words);
  }
  const Array* array =
      operation == CHERI_JNI_ENV_FUNCTION + CHERI_JNI_SLOT(GetArrayLength).index ? find(words[0]) : nullptr;
  return array != nullptr ? std::optional<Word>(array->length) : std::nullopt;
}

// Null unless the handle is this call's, for a parameter that is declared to be an array.
[[gnu::always_inline]] inline ArgumentArrays::Array* ArgumentArrays::find(Word handle) {
  Array* found = nullptr;
  any_argument(fast_call_, [&](const FastCall::Argument& argument) {
    if (argument.handle != handle) {
      return false;
    }
    if (is_primitive_array(argument.kind) || argument.kind == ObjectKind::kObjectArray) {
      found = &arrays_[argument.position];
      if (found->handle != handle) {
        found->handle = handle;
        found->object = static_cast<jarray>(argument.object);
        found->kind = argument.kind;
        found->length = env_->GetArrayLength(found->object);
      }
    }
    return true;
  });
  return found;
}

jsize ArgumentArrays::known_length(const FastCall::Argument& argument) const {
  const Array& array = arrays_[argument.position];
  return array.handle == argument.handle ? array.length : -1;
}

// The words are as for get_array_elements.
[[gnu::always_inline]] inline std::optional<Word> ArgumentArrays::lend(Guest& guest, Type named,
                                                                       const HostArguments& words) {
  const abi::ArrayUse use = claimed_use(GuestInteger<std::uint8_t>(words[2]));
  Array* array = may_copy_ && use != abi::ArrayUse::kUnknown && words[1] == 0 ? find(words[0]) : nullptr;
  if (array == nullptr || array->kind != array_of(named) || array->pointer != 0) {
    return std::nullopt;
  }
  const std::size_t size = std::size_t{facts_of(named).size} * array->length;
  if (size == 0 || size > kQuickerCopiedThanPinned) {
    return std::nullopt;
  }
  array->terms = terms_for(Lender::kElements, named, size);
  if (buffer_ == nullptr) [[unlikely]] {
    buffer_ = loans_.room_for_small_copy(arrays_.size() * kQuickerCopiedThanPinned);
  }
  loans_.count_held(call_.references.epoch());
  const std::optional<Word> pointer = is_revoked() ? std::nullopt : guest.reserve_in_place();
  if (!pointer) [[unlikely]] {
    loans_.uncount_held();
    return std::nullopt;
  }
  guest_ = &guest;
  ++on_loan_;
  array->pointer = *pointer;
  array->use = use;
  guest.place(*pointer, copy_of(*array), array->terms);
  read_elements(env_, array->object, named, 0, array->length, copy_of(*array));
  return pointer;
}

// The words are as for release_array_elements. An array that has a pointer is one of this call's.
[[gnu::always_inline]] inline std::optional<Word> ArgumentArrays::release(Type named, const HostArguments& words) {
  const GuestInteger<jint> mode(words[2]);
  for (Array& array : arrays_) {
    if (array.pointer == words[1] && array.pointer != 0 && array.handle == words[0] && array.kind == array_of(named) &&
        (mode == 0 || mode == JNI_ABORT)) {
      if (mode == 0) {
        write_elements(env_, array.object, named, 0, array.length, copy_of(array));
      }
      end_loan(array);
      return 0;
    }
  }
  return std::nullopt;
}

[[gnu::always_inline]] inline void ArgumentArrays::end_loan(Array& array) noexcept {
  guest_->withdraw(array.pointer);
  --on_loan_;
  loans_.uncount_held();
  instance_.end_loan(std::exchange(array.pointer, 0));
}

void ArgumentArrays::hand_over() {
  for (Array& array : arrays_) {
    if (array.pointer != 0) {
      --on_loan_;
      call_.arrays.set_guest(*guest_);
      adopt_small_copy(call_, std::exchange(array.pointer, 0), element_of(array.kind),
                       {copy_of(array), array.terms.size}, array.use);
      loans_.uncount_held();
    }
  }
}

void ArgumentArrays::end() noexcept {
  for (Array& array : arrays_) {
    if (array.pointer != 0) {
      end_loan(array);
    }
  }
}

}  // namespace cheri_jni::boundary
