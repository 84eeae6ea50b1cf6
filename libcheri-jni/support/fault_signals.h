// The one handler for the signals that an instruction raises. It stands in front of the JVM's, which gets every signal
// that no recovery claims.
#pragma once

#include <ucontext.h>

#include <array>
#include <csignal>
#include <cstdint>

namespace cheri_jni {

inline constexpr std::array kFaultSignals = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};

// Says whether it has changed the context or the mappings so that the thread can go on. It runs with real-time signals
// blocked, and on any thread: even inside a sanitizer's library, or for one of the JVM's own null checks.
using Recovery = bool (*)(siginfo_t& details, ucontext_t& context);

// In the order in which they are asked.
enum class Recoverer : std::uint8_t { kTranslatedCode, kGuardedAccess, kCapabilityCode, kWatchedMapping, kCount };

// `signal` is one of kFaultSignals. Any number of times. Throws SetupError.
void set_recovery(int signal, Recoverer recoverer, Recovery recovery);

}  // namespace cheri_jni
