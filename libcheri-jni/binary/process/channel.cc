#include "libcheri-jni/binary/process/channel.h"

#include <algorithm>
#include <cstring>

#include "libcheri-jni/binary/process/cores.h"
#include "libcheri-jni/binary/region/shared_region.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary::process {
namespace {

// A hostile sandbox can make one wake-up get lost, by restoring the futex's value at the right moment. Another follows
// its death. This is for whatever else it may find.
constexpr timespec kLongestSleep{5, 0};

// Between looks at the clock, for has_free_core.
constexpr unsigned kWaitsBetweenLooks = 16;

}  // namespace

void check(const Deadline& deadline) {
  if (deadline && std::chrono::steady_clock::now() > *deadline) {
    throw Fault(Reason::kTimeout, "the process does not answer");
  }
}

void Channel::send_call(Word function, const abi::Arguments& arguments, unsigned note) {
  for (std::size_t i = 0; i < abi::kFloatRegisters; ++i) {
    store_if_different(shared_.extra.floats[i], arguments.floats[i]);
  }
  store_if_different(shared_.extra.stack_words, arguments.stack_words);
  write_buffer(std::as_bytes(std::span(arguments.stack, arguments.stack_words)));
  const auto& integers = arguments.integers;
  send(CHERI_JNI_CALL, {function, integers[0], integers[1], integers[2], integers[3], integers[4], integers[5]}, note);
}

bool Channel::receive(Message& message, const Deadline& deadline) {
  if (spinner_.cores != CHERI_JNI_OVERSUBSCRIBED && waits_++ % kWaitsBetweenLooks == 0) {
    spinner_.cores = has_free_core() ? CHERI_JNI_CORE_IS_FREE : 0;
  }
  if (!cheri_jni_spin(&shared_, CHERI_JNI_JVM_TURN, &spinner_)) {
    if (!sleep(deadline)) {
      return false;
    }
    cheri_jni_note_cpu(&spinner_);
    waits_ = 0;
  }
  spinner_.other_cpu = read_once(shared_.cpu);
  message.kind = read_once(shared_.message);
  message.postponed = read_once(shared_.note);
  copy_once(message.words.data(), shared_.words, sizeof message.words);
  return true;
}

// Says whether the turn came.
bool Channel::sleep(const Deadline& deadline) {
  constexpr std::uint32_t kAwaited = CHERI_JNI_SANDBOX_TURN | CHERI_JNI_ASLEEP;
  while (!has_turn()) {
    const std::uint32_t turn = cheri_jni_announce_sleep(&shared_, CHERI_JNI_SANDBOX_TURN);
    if (turn > kAwaited) {
      throw broken_protocol("it overwrote a channel");
    }
    // Either this sees the flag, or `interrupt` sees the announcement and changes the futex.
    if (is_interrupted_ && is_interrupted_.exchange(false)) {
      return false;
    }
    check(deadline);
    if (turn == kAwaited) {
      syscall(SYS_futex, &shared_.turn, FUTEX_WAIT, kAwaited, &kLongestSleep, 0, 0);
    }
  }
  return true;
}

void Channel::interrupt() {
  is_interrupted_ = true;
  // The flag of a sleeping sandbox thread must stay.
  std::uint32_t awaited = CHERI_JNI_SANDBOX_TURN | CHERI_JNI_ASLEEP;
  __atomic_compare_exchange_n(&shared_.turn, &awaited, CHERI_JNI_SANDBOX_TURN, false, __ATOMIC_SEQ_CST,
                              __ATOMIC_SEQ_CST);
  cheri_jni_wake(&shared_);
}

void Channel::read_buffer(std::span<std::byte> to) const {
  copy_once(to.data(), shared_.buffer, std::min(to.size(), sizeof shared_.buffer));
}

void Channel::write_buffer(std::span<const std::byte> from) {
  if (!from.empty()) {
    std::memcpy(shared_.buffer, from.data(), std::min(from.size(), sizeof shared_.buffer));
  }
}

}  // namespace cheri_jni::binary::process
