// The JVM's end of one channel.
#pragma once

#include <sched.h>

#include <array>
#include <atomic>
#include <chrono>
#include <optional>
#include <span>

#include "libcheri-jni/abi/arguments.h"
#include "libcheri-jni/binary/process/prefetcher.h"
#include "libcheri-jni/binary/process/turns.h"
#include "libcheri-jni/binary/region/shared_region.h"
#include "libcheri-jni/binary/session/messages.h"
#include "libcheri-jni/fault.h"
#include "libcheri-jni/untrusted.h"

namespace cheri_jni::binary::process {

// A private copy of what the sandbox sent.
class Message {
 public:
  [[nodiscard]] GuestInteger<std::uint8_t> kind() const { return GuestInteger<std::uint8_t>(kind_); }
  [[nodiscard]] GuestInteger<std::uint8_t> postponed() const { return GuestInteger<std::uint8_t>(note_); }
  [[nodiscard]] GuestInteger<Word> integer(std::size_t index) const { return GuestInteger<Word>(words_[index]); }
  [[nodiscard]] GuestPointer pointer(std::size_t index) const { return GuestPointer(words_[index]); }

 private:
  friend class Channel;
  std::uint8_t kind_ = 0;
  std::uint8_t note_ = 0;
  Words words_;
};

using Deadline = std::optional<std::chrono::steady_clock::time_point>;

// Throws Fault if it has passed.
void check(const Deadline& deadline);

// One thread uses it at a time, except as noted. It keeps no state in shared memory that it would believe.
class alignas(64) Channel {
 public:
  Channel(std::uint32_t number, Shared<cheri_jni_channel> shared) : shared_(shared), number_(number) {}

  void send(cheri_jni_message kind, const Words& words, unsigned note = 0) {
    cheri_jni_send(&shared_.unchecked(), CHERI_JNI_SANDBOX_TURN, kind, static_cast<std::uint8_t>(note), words.data());
  }

  // Says whether a message came, or else it was interrupted. Throws Fault if the sandbox breaks the rules of turns, or
  // at the deadline.
  [[nodiscard]] bool receive(Message& message, const Deadline& deadline);

  // From any thread: makes the present or next `receive` give up.
  void interrupt();

  [[nodiscard]] bool has_turn() const { return cheri_jni_has_turn(&shared_.unchecked(), CHERI_JNI_JVM_TURN); }
  [[nodiscard]] std::uint32_t number() const { return number_; }

  [[nodiscard]] Shared<cheri_jni_channel> shared() const { return shared_; }
  template <typename Member>
  [[nodiscard]] Shared<Member> shared(Member cheri_jni_channel::* name) const {
    return shared_.member(name);
  }
  [[nodiscard]] SharedBytes buffer() const { return shared(&cheri_jni_channel::buffer).bytes(); }

  Prefetcher prefetcher;

  // For ApprovalQueue. The first is set while the library has the turn.
  std::atomic<bool> takes_approvals = false;
  bool is_approving = false;

 private:
  [[nodiscard]] bool sleep(const Deadline& deadline);

  const Shared<cheri_jni_channel> shared_;
  const std::uint32_t number_;
  cheri_jni_waiter waiter_ = cheri_jni_new_waiter(sched_yield);
  std::atomic<bool> is_interrupted_ = false;
};

}  // namespace cheri_jni::binary::process
