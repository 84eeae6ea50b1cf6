// The part of a call in progress that other threads and signal handlers use.
#pragma once

#include <atomic>
#include <cstdint>

#include "libcheri-jni/arch/gates.h"
#include "libcheri-jni/arch/registers.h"

namespace cheri_jni::capability {

class Image;

// One word per instance that says why threads may not run in it. Its address also stands for the instance.
using StopFlags = std::atomic<std::uint32_t>;
inline constexpr std::uint32_t kEnded = 1;
inline constexpr std::uint32_t kScanning = 2;

// A signal that an instruction raised, as siginfo_t has it. All zero for none.
struct FaultSignal {
  int number;
  int code;
};

// Where and why a signal stopped a call for good.
struct Interruption {
  arch::Registers registers;
  FaultSignal signal;
};

struct CallState : arch::Gate {
  CallState(StopFlags& instance, const Image& code, CallState* outer_call)
      : Gate{&instance}, image(code), outer(outer_call) {}

  const Image& image;
  CallState* const outer;                 // The call that this one is nested in, of any instance.
  CallState* outer_in_context = nullptr;  // The nearest such call of the same instance.
  Interruption interruption;              // Left unset until it is needed, as every call would pay for it.
};

}  // namespace cheri_jni::capability
