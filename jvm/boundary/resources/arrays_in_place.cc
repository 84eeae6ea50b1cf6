#include "jvm/boundary/resources/arrays_in_place.h"

#include "jvm/jdk/jni_support.h"

namespace cheri_jni::boundary {

[[gnu::always_inline]] std::byte* ArraysInPlace::room_for_small_copy(std::size_t size) {
  constexpr std::size_t kAlignment = alignof(std::max_align_t);
  if (!buffer_) [[unlikely]] {
    buffer_ = std::make_unique_for_overwrite<std::byte[]>(kBufferSize);
  }
  std::size_t used = 0;
  for (const Loan& loan : loans_) {
    if (loan.small_copy != nullptr) {
      used = std::max(used, static_cast<std::size_t>(loan.small_copy - buffer_.get()) + loan.terms.size);
    }
  }
  used = (used + kAlignment - 1) / kAlignment * kAlignment;
  return size <= kBufferSize - used ? buffer_.get() + used : nullptr;
}

// `terms` has the array's exact size, and the address stays good until `let_go_of` has withdrawn it.
[[gnu::always_inline]] void ArraysInPlace::hold_one(JNIEnv* env, Guest& guest, Loan& loan) {
  loan.address = loan.is_in_java_heap() ? env->GetPrimitiveArrayCritical(static_cast<jarray>(loan.array), nullptr)
                                        : loan.copied_bytes().unchecked().data();
  if (loan.address == nullptr) {
    fail(Reason::kLimitExceeded, "the JVM could not hold an array in place");
  }
  count_held(loan.epoch);
  // Placed even if it is revoked, so that the fault can say so. Only this thread can use it, and it has not yet run.
  guest.place(loan.pointer, static_cast<std::byte*>(loan.address), loan.terms);
  if (loan.owner->quota.epoch() != loan.epoch) [[unlikely]] {
    let_go_of(env, guest, loan);
  }
}

[[gnu::always_inline]] void ArraysInPlace::let_go_of(JNIEnv* env, Guest& guest, Loan& loan) {
  if (loan.address != nullptr) {
    guest.withdraw(loan.pointer);
    if (void* address = std::exchange(loan.address, nullptr); loan.is_in_java_heap()) {
      env->ReleasePrimitiveArrayCritical(static_cast<jarray>(loan.array), address, 0);
    }
    uncount_held();
  }
}

void ArraysInPlace::move_to_copy(JNIEnv* env, Guest& guest, Loan& loan, std::shared_ptr<Copy> copy) {
  let_go_of(env, guest, loan);
  loan.copy = std::move(copy);
  hold_one(env, guest, loan);
}

[[gnu::always_inline]] void ArraysInPlace::erase(Loan& loan) noexcept {
  if (!loan.kept) {
    loan.owner->instance.end_loan(loan.pointer);
  }
  if (loan.copy) [[unlikely]] {
    loan.owner->table().end_copy(*loan.copy, thread_);
  }
  if (&loan != &loans_.back()) {
    loan = std::move(loans_.back());
  }
  loans_.pop_back();
}

[[gnu::always_inline]] void ArraysInPlace::remove(JNIEnv* env, Guest& guest, Loan& loan) {
  let_go_of(env, guest, loan);
  if (loan.kept) {
    loan.owner->table().kept_arrays.remove({thread_, loan.pointer});
  }
  erase(loan);
}

void ArraysInPlace::hold(JNIEnv* env, Guest& guest, const InstanceResources& owner, std::uint64_t epoch) {
  for (std::size_t index = loans_.size(); index-- > 0;) {
    Loan& loan = loans_[index];
    if (loan.owner == &owner && loan.epoch != epoch) {
      remove(env, guest, loan);
    }
  }
  if (!critical_copies_.is_empty()) {
    critical_copies_.fetch_from_java(env, owner);
  }
  // Only now, so that all the loans held are of one epoch.
  for (Loan& loan : loans_) {
    if (loan.owner == &owner && loan.address == nullptr) {
      hold_one(env, guest, loan);
    }
  }
}

[[gnu::noinline]] void ArraysInPlace::let_go(JNIEnv* env, Guest& guest) noexcept {
  for (Loan& loan : loans_) {
    let_go_of(env, guest, loan);
  }
  if (!critical_copies_.is_empty()) {
    critical_copies_.send_to_java(env);
  }
}

void ArraysInPlace::before_deleting(JNIEnv* env, jobject local) {
  critical_copies_.before_deleting(env, local);
  for (Loan& loan : loans_) {
    if (loan.array == local) {
      loan.own_reference = GlobalReference(env, local, Strength::kStrong);
      loan.array = loan.own_reference.get();
    }
  }
}

void ArraysInPlace::leave(JNIEnv* env, std::uint32_t call) noexcept {
  critical_copies_.leave(env, call);
  for (std::size_t index = loans_.size(); index-- > 0;) {
    Loan& loan = loans_[index];
    if (loan.call < call) {
      continue;
    }
    if (loan.kept && loan.ends_with_call()) {
      loan.owner->table().kept_arrays.remove({thread_, loan.pointer});
    } else if (loan.kept) {
      loan.kept->sections = loan.sections.open - loan.sections.committed;
    } else if (!loan.kept && !loan.ends_with_call()) {
      try {
        const ExceptionSetAside set_aside(env);
        loan.kept =
            std::make_shared<KeptArray>(loan.owner->instance, loan.pointer, loan.terms, loan.lender, loan.element,
                                        loan.epoch, GlobalReference(env, loan.array, Strength::kStrong));
        loan.kept->sections = loan.sections.open - loan.sections.committed;
        loan.owner->table().kept_arrays.add(thread_, loan.kept);
        ++times_left_;
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): revoked, or no room. The loan just ends.
      }
    }
    erase(loan);
  }
}

void ArraysInPlace::take_kept(InstanceResources& owner, std::uint64_t epoch, std::uint32_t call) {
  for (std::shared_ptr<KeptArray>& kept : owner.table().kept_arrays.of_thread(thread_)) {
    // One from before a revocation may still be listed, for a moment, after the epoch has changed.
    if (kept->epoch == epoch && find(owner, kept->pointer) == nullptr) {
      Loan& loan = add();
      loan.pointer = kept->pointer;
      loan.array = kept->array.get();
      loan.terms = kept->terms;
      loan.lender = kept->lender;
      loan.element = kept->element;
      loan.owner = &owner;
      loan.epoch = epoch;
      loan.call = call;
      loan.sections.open = kept->sections;
      loan.kept = std::move(kept);
    }
  }
}

}  // namespace cheri_jni::boundary
