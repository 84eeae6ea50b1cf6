// What translated_gates.S defines, and what it calls.
#pragma once

#include <cstddef>
#include <cstdint>

#include "libcheri-jni/arch/x86_64/translated/state.h"

namespace cheri_jni::translator {

extern "C" {

[[gnu::tls_model("initial-exec")]] extern constinit thread_local Slots cheri_jni_translated_slots;

bool cheri_jni_translated_call(RunState* run, std::uint64_t function, const std::uint64_t* integers,
                               const std::uint64_t* floats, std::uint64_t stack);
bool cheri_jni_translated_resume(RunState* run);
bool cheri_jni_translated_copy(void* to, const void* from, std::size_t size);

// Gives a Next.
std::uintptr_t cheri_jni_translated_serve(RunState* state, Exit reason);

// Labels, which C++ must not call.
extern const char cheri_jni_translated_begin[], cheri_jni_translated_end[];
extern const char cheri_jni_translated_look_up[], cheri_jni_translated_checked_end[];
extern const char cheri_jni_translated_miss[], cheri_jni_translated_attend[], cheri_jni_translated_system_call[];
extern const char cheri_jni_translated_host_call[], cheri_jni_translated_emulate[], cheri_jni_translated_changed[];
extern const char cheri_jni_translated_fault[], cheri_jni_translated_x87_ready[], cheri_jni_translated_underflow[];
extern const char cheri_jni_translated_first_push[], cheri_jni_translated_copying[], cheri_jni_translated_copy_failed[];
}

inline std::uintptr_t address_of(const char* label) { return reinterpret_cast<std::uintptr_t>(label); }

// From the base of fs. It is the same in every thread.
inline std::int32_t offset_of_slots() {
  return static_cast<std::int32_t>(reinterpret_cast<char*>(&cheri_jni_translated_slots) -
                                   static_cast<char*>(__builtin_thread_pointer()));
}

// Translated code leaves by a jump to one of the pieces of code at the start of its cache.
constexpr std::uint32_t kGateSize = 32;
constexpr std::uint32_t kGateCount = static_cast<std::uint32_t>(Exit::kChangedCode) + 1;
constexpr std::uint32_t gate_offset(Exit exit) { return static_cast<std::uint32_t>(exit) * kGateSize; }

}  // namespace cheri_jni::translator
