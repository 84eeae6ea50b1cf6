#include "libcheri-jni/process/channel.h"

#include <algorithm>
#include <cstring>

#include "libcheri-jni/process/window.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::process {
namespace {

// A hostile sandbox can make one wake-up get lost, by restoring the futex's value at the right moment. Another follows
// its death. This is for whatever else it may find.
constexpr timespec kLongestSleep{5, 0};

// A store of the same value would still take the cache line from the other side.
void store_if_different(std::uint64_t& shared, std::uint64_t value) {
  if (read_once(shared) != value) {
    __atomic_store_n(&shared, value, __ATOMIC_RELAXED);
  }
}

}  // namespace

Fault broken_protocol(std::string_view how) { return {Reason::kCrash, text("the process broke the protocol: ", how)}; }

void check(const Deadline& deadline) {
  if (deadline && std::chrono::steady_clock::now() > *deadline) {
    throw Fault(Reason::kTimeout, "the process does not answer");
  }
}

void Channel::send(cheri_jni_message kind, std::initializer_list<Word> words) {
  shared_.message = kind;
  shared_.crowded = spinner_.crowded ? 1 : 0;
  std::ranges::copy(words, shared_.words);
  cheri_jni_pass_turn(&shared_, CHERI_JNI_SANDBOX_TURN);
}

void Channel::send_call(Word function, const abi::Arguments& arguments) {
  for (std::size_t i = 0; i < abi::kFloatRegisters; ++i) {
    store_if_different(shared_.extra.floats[i], arguments.floats[i]);
  }
  store_if_different(shared_.extra.stack_words, arguments.stack_words);
  write_buffer(std::as_bytes(std::span(arguments.stack, arguments.stack_words)));
  const auto& integers = arguments.integers;
  send(CHERI_JNI_CALL, {function, integers[0], integers[1], integers[2], integers[3], integers[4], integers[5]});
}

std::optional<Message> Channel::receive(const Deadline& deadline) {
  if (!cheri_jni_spin(&shared_, CHERI_JNI_JVM_TURN, &spinner_) && !sleep(deadline)) {
    return std::nullopt;
  }
  spinner_.other_cpu = read_once(shared_.cpu);
  Message message;
  message.kind = read_once(shared_.message);
  copy_once(message.words.data(), shared_.words, sizeof message.words);
  return message;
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

}  // namespace cheri_jni::process
