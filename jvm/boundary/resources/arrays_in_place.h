// Arrays that a sandbox reads and writes where they lie in the Java heap.
//
// An array is a JNI critical section while the sandbox's code runs. Before the thread does anything that may allocate,
// block or run Java, all its arrays are let go and the sandbox's pointers allow nothing. They are taken again
// afterwards, wherever the collector has moved them. So a placed loan always points at a held array.
//
// A loan that stands for a copy can instead point at a small copy in this thread's buffer, which holds up no collector.
#pragma once

#include <jni.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "jvm/boundary/resources/critical_copies.h"
#include "jvm/boundary/resources/kept_arrays.h"
#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/abi/array_use.h"
#include "libcheri-jni/guest.h"
#include "libcheri-jni/support/grace_period.h"

namespace cheri_jni::boundary {

// Those of all the calls in progress on one thread. Only the innermost call's JNI context has any held.
class ArraysInPlace {
 public:
  struct Loan {
    Loan() {}  // NOLINT(modernize-use-equals-default): `add` must not spend time on zeroing it.

    Word pointer;
    jobject array;
    void* address = nullptr;  // Null unless held.
    LoanTerms terms;
    Lender lender;
    Type element;
    InstanceResources* owner;
    std::uint64_t epoch;
    std::uint32_t call;  // The first frame of the call that is to keep or end it.

    // `array` is one of these two's, or else a local reference of that call's.
    GlobalReference own_reference;
    std::shared_ptr<KeptArray> kept;

    Sections sections;  // For kCritical.

    // Unless this is unknown, the loan stands for a copy, and becomes one before anything else writes the array.
    abi::ArrayUse use = abi::ArrayUse::kUnknown;
    std::shared_ptr<Copy> copy;       // What it points at from then on.
    std::byte* small_copy = nullptr;  // Or what it points at from the start, in which case `array` is null.

    [[nodiscard]] bool is_in_java_heap() const { return small_copy == nullptr && !copy; }
    [[nodiscard]] SharedBytes copied_bytes() const {
      return small_copy != nullptr ? SharedBytes(small_copy, terms.size) : copy->memory.bytes;
    }
    [[nodiscard]] bool stands_for_copy() const { return use != abi::ArrayUse::kUnknown; }
    [[nodiscard]] bool ends_with_call() const { return stands_for_copy() || sections.ends_with_call(); }
    [[nodiscard]] bool is_of(JNIEnv* env, jobject other) const {
      return array == other || env->IsSameObject(array, other);
    }
  };

  // While any array is held, `presence` is in the place of its epoch.
  ArraysInPlace(std::uint64_t thread, Presence& presence)
      : thread_(thread), critical_copies_(thread), presence_(presence) {}
  static Place place_of(std::uint64_t epoch) { return epoch << 1; }

  [[nodiscard]] bool is_empty() const { return loans_.empty() && critical_copies_.is_empty(); }

  // If not, none but a small copy can be of an array of this size.
  [[nodiscard]] bool has_any_of_size(std::size_t size) const {
    return std::ranges::any_of(loans_,
                               [&](const Loan& loan) { return loan.array != nullptr && loan.terms.size == size; }) ||
           critical_copies_.has_any_of_size(size);
  }

  // Critical sections that cannot be in place. They are brought up to date whenever these are let go and held.
  [[nodiscard]] CriticalCopies& critical_copies() { return critical_copies_; }

  // Each loan costs its thread two JNI calls whenever it enters the sandbox, so the rest are copies.
  [[nodiscard]] bool is_full() const { return loans_.size() >= kMostLoans; }

  // Room in the buffer for the next loan, or null. It may hold what another sandbox had.
  [[nodiscard]] std::byte* room_for_small_copy(std::size_t size);

  // The caller fills the new loan in, and then holds it.
  Loan& add() { return loans_.emplace_back(); }
  void hold_one(JNIEnv* env, Guest& guest, Loan& loan);

  // Around the time that any loan is placed. Either the thread then sees a revocation, or whoever revokes sees the
  // loan.
  void count_held(std::uint64_t epoch) { held_++ == 0 ? presence_.enter(place_of(epoch)) : light_fence(); }
  void uncount_held() {
    if (--held_ == 0) {
      presence_.leave();
    }
  }

  template <typename Predicate>
  [[nodiscard]] Loan* find_if(const InstanceResources& owner, const Predicate& is_wanted) {
    for (Loan& loan : loans_) {
      if (loan.owner == &owner && is_wanted(loan)) {
        return &loan;
      }
    }
    return nullptr;
  }
  [[nodiscard]] Loan* find(const InstanceResources& owner, Word pointer) {
    return find_if(owner, [&](const Loan& loan) { return loan.pointer == pointer; });
  }

  // Points a loan at `copy`, which has its size and contents, and which it ends along with itself.
  void move_to_copy(JNIEnv* env, Guest& guest, Loan& loan, std::shared_ptr<Copy> copy);
  void remove(JNIEnv* env, Guest& guest, Loan& loan);

  // `hold` ends the JNI context's loans that have been revoked.
  void hold(JNIEnv* env, Guest& guest, const InstanceResources& owner, std::uint64_t epoch);
  void let_go(JNIEnv* env, Guest& guest) noexcept;

  void before_deleting(JNIEnv* env, jobject local);

  // At a call's end its loans go to its JNI context, and at its start it takes those that this thread left there.
  void leave(JNIEnv* env, std::uint32_t call) noexcept;
  void take_kept(InstanceResources& owner, std::uint64_t epoch, std::uint32_t call);
  [[nodiscard]] std::uint32_t times_left() const { return times_left_; }

 private:
  static constexpr std::size_t kMostLoans = 16;
  static constexpr std::size_t kBufferSize = 64 << 10;

  void let_go_of(JNIEnv* env, Guest& guest, Loan& loan);
  void erase(Loan& loan) noexcept;

  std::vector<Loan> loans_;
  std::unique_ptr<std::byte[]> buffer_;
  const std::uint64_t thread_;
  CriticalCopies critical_copies_;
  std::uint32_t times_left_ = 0;
  std::uint32_t held_ = 0;
  Presence& presence_;
};

}  // namespace cheri_jni::boundary
