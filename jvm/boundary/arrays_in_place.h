// Arrays that a sandbox reads and writes where they lie in the Java heap.
//
// An array is a JNI critical section while the sandbox's code runs. Before the thread does anything that may allocate,
// block or run Java, all its arrays are let go and the sandbox's pointers allow nothing. They are taken again
// afterwards, wherever the collector has moved them. So a placed loan always points at a held array.
#pragma once

#include <jni.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "jvm/boundary/kept_arrays.h"
#include "jvm/boundary/owned_reference.h"
#include "libcheri-jni/guest.h"

namespace cheri_jni::boundary {

class CheckedRealm;

// Those of all the calls in progress on one thread. Only the innermost call's realm has any held.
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
    CheckedRealm* realm;
    std::uint64_t epoch;
    std::uint32_t call;  // The first frame of the call that is to keep or end it.

    // `array` is one of these two's, or else a local reference of that call's.
    GlobalReference own_reference;
    std::shared_ptr<KeptArray> kept;

    bool ends_with_call = false;  // A critical section released with JNI_COMMIT, which HotSpot closes.
  };

  explicit ArraysInPlace(std::uint64_t thread) : thread_(thread) {}

  // Whether any thread can still reach an array that was lent in an epoch that has ended.
  static bool is_any_placed(std::uint64_t ended_epoch);

  [[nodiscard]] bool is_empty() const { return loans_.empty(); }

  // Each loan costs its thread two JNI calls whenever it enters the sandbox, so the rest are copies.
  [[nodiscard]] bool is_full() const { return loans_.size() >= kMostLoans; }

  // The caller fills the new loan in, and then holds it.
  Loan& add() { return loans_.emplace_back(); }
  void hold_one(JNIEnv* env, Guest& guest, Loan& loan);

  [[nodiscard]] Loan* find(const CheckedRealm& realm, Word pointer);
  void remove(JNIEnv* env, Guest& guest, Loan& loan);

  // `hold` ends the realm's loans that have been revoked.
  void hold(JNIEnv* env, Guest& guest, const CheckedRealm& realm, std::uint64_t epoch);
  void let_go(JNIEnv* env, Guest& guest) noexcept;

  void before_deleting(JNIEnv* env, jobject local);

  // At a call's end its loans go to its realm, and at its start it takes those that this thread left there.
  void leave(JNIEnv* env, std::uint32_t call) noexcept;
  void take_kept(CheckedRealm& realm, std::uint64_t epoch, std::uint32_t call);
  [[nodiscard]] std::uint32_t times_left() const { return times_left_; }

 private:
  static constexpr std::size_t kMostLoans = 16;

  void let_go_of(JNIEnv* env, Guest& guest, Loan& loan);
  void erase(Loan& loan) noexcept;

  std::vector<Loan> loans_;
  const std::uint64_t thread_;
  std::uint32_t times_left_ = 0;
  std::uint32_t held_ = 0;
  std::atomic<std::uint64_t> held_epoch_ = 0;  // Zero if none is held.
};

}  // namespace cheri_jni::boundary
