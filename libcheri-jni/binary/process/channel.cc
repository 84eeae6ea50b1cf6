#include "libcheri-jni/binary/process/channel.h"

#include "libcheri-jni/binary/region/shared_region.h"

namespace cheri_jni::binary::process {
namespace {

// A hostile sandbox can make one wake-up get lost, by restoring the futex's value at the right moment. Another follows
// its death. This is for whatever else it may find.
constexpr timespec kLongestSleep{5, 0};

}  // namespace

void check(const Deadline& deadline) {
  if (deadline && std::chrono::steady_clock::now() > *deadline) {
    throw Fault(Reason::kTimeout, "the process does not answer");
  }
}

bool Channel::receive(Message& message, const Deadline& deadline) {
  if (!cheri_jni_wait_awake(&shared_.unchecked(), CHERI_JNI_JVM_TURN, &waiter_) && !sleep(deadline)) {
    return false;
  }
  message.kind_ = shared(&cheri_jni_channel::message).load().unchecked();
  message.note_ = shared(&cheri_jni_channel::note).load().unchecked();
  shared(&cheri_jni_channel::words).bytes().copy_to(std::as_writable_bytes(std::span(message.words_)));
  return true;
}

// Says whether the turn came.
bool Channel::sleep(const Deadline& deadline) {
  constexpr std::uint32_t kAwaited = CHERI_JNI_SANDBOX_TURN | CHERI_JNI_ASLEEP;
  while (!has_turn()) {
    const std::uint32_t turn = cheri_jni_announce_sleep(&shared_.unchecked(), CHERI_JNI_SANDBOX_TURN);
    if (turn > kAwaited) {
      throw broken_protocol("it overwrote a channel");
    }
    // Either this sees the flag, or `interrupt` sees the announcement and changes the futex.
    if (is_interrupted_ && is_interrupted_.exchange(false)) {
      return false;
    }
    check(deadline);
    if (turn == kAwaited) {
      syscall(SYS_futex, &shared_.unchecked().turn, FUTEX_WAIT, kAwaited, &kLongestSleep, 0, 0);
    }
  }
  return true;
}

void Channel::interrupt() {
  is_interrupted_ = true;
  // The flag of a sleeping sandbox thread must stay.
  std::uint32_t awaited = CHERI_JNI_SANDBOX_TURN | CHERI_JNI_ASLEEP;
  __atomic_compare_exchange_n(&shared_.unchecked().turn, &awaited, CHERI_JNI_SANDBOX_TURN, false, __ATOMIC_SEQ_CST,
                              __ATOMIC_SEQ_CST);
  cheri_jni_wake(&shared_.unchecked());
}

}  // namespace cheri_jni::binary::process
