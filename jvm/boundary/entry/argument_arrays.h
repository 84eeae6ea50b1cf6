// The array arguments of a call on the fast path, for as long as it has asked for nothing but their lengths and small
// copies of them. The JVM has checked their types against the method's declaration, and no Java code has run, so these
// requests need none of the boundary's tables. Any other request, and any that might be refused, goes the usual way.
#pragma once

#include <jni.h>

#include <array>
#include <optional>

#include "jvm/boundary/call/call.h"
#include "jvm/boundary/fast_call.h"

namespace cheri_jni::boundary {

class ArgumentArrays {
 public:
  // The thread has no array on loan at the start of any call.
  ArgumentArrays(Call& call, const FastCall& fast_call);

  // Gives nothing, and has done nothing that the sandbox could notice, if the request must go the usual way.
  std::optional<Word> serve(Guest& guest, Word operation, const HostArguments& words);

  // Negative unless it has been asked for.
  [[nodiscard]] jsize known_length(const FastCall::Argument& argument) const;

  [[nodiscard]] bool has_loans() const { return on_loan_ != 0; }

  // Before the first request that goes the usual way: makes ordinary loans of the copies that have not been released.
  void hand_over();

  // Or else at the call's end.
  void end() noexcept;

 private:
  // No handle is given twice, so what is left from an earlier call matches nothing.
  struct Array {
    Word handle = 0;
    jarray object;
    ObjectKind kind;
    jsize length;
    Word pointer = 0;  // Of its copy, while that is on loan.
    abi::ArrayUse use;
    LoanTerms terms;
  };

  [[nodiscard]] std::byte* copy_of(const Array& array) const;
  [[nodiscard]] bool is_revoked() const { return quota_.epoch() != call_.references.epoch(); }
  Array* find(Word handle);
  std::optional<Word> lend(Guest& guest, Type named, const HostArguments& words);
  std::optional<Word> release(Type named, const HostArguments& words);
  void end_loan(Array& array) noexcept;

  Call& call_;
  const FastCall& fast_call_;
  const bool may_copy_;
  int on_loan_ = 0;
  ArraysInPlace& loans_;
  std::byte* buffer_ = nullptr;
  Guest* guest_ = nullptr;
  const Quota& quota_;
  Instance& instance_;
  JNIEnv* const env_;
  std::array<Array, FastCall::kMostReferences> arrays_;
};

}  // namespace cheri_jni::boundary
