// Where Linux on x86-64 keeps what in a guest's registers: for system calls, new threads and signals.
#pragma once

#include <cstdint>

#include "libcheri-jni/abi/translated.h"
#include "libcheri-jni/arch/x86_64/system_calls.h"
#include "libcheri-jni/arch/x86_64/translated/machine.h"

namespace cheri_jni::translator {

constexpr const char* kDynamicLoader = "/lib64/ld-linux-x86-64.so.2";
constexpr const char* kPlatform = "x86_64";

// What a function may use below its stack pointer.
constexpr std::uint64_t kRedZone = 128;

inline arch::SystemCall system_call_in(const Registers& registers) {
  return {registers[kRax],
          {registers[kRdi], registers[kRsi], registers[kRdx], registers[kR10], registers[kR8], registers[kR9]}};
}

// An operation and five words, as a function takes them.
inline std::uint64_t operation_in(const Registers& registers) { return registers[kRdi]; }
inline std::array<std::uint64_t, 5> host_arguments_in(const Registers& registers) {
  // The gate has just stored them one by one, so a load of two at once would have to wait.
  const volatile std::uint64_t* words = registers.general.data();
  return {words[kRsi], words[kRdx], words[kRcx], words[kR8], words[kR9]};
}

inline std::uint64_t& result_in(Registers& registers) { return registers[kRax]; }
inline std::uint64_t& second_result_in(Registers& registers) { return registers[kRdx]; }
inline std::uint64_t& stack_in(Registers& registers) { return registers[kRsp]; }

// All that a thread starts from.
struct ThreadStart {
  Registers registers{};
  XsaveImage vectors;
  std::uint64_t fs_base = 0;
  std::uint64_t gs_base = 0;
};

struct CloneArguments {
  std::uint64_t flags, stack, parent_id, child_id, thread_pointer;
};

inline CloneArguments clone_arguments(const std::array<std::uint64_t, 6>& words) {
  return {words[0], words[1], words[2], words[3], words[4]};
}

// The register that a request of arch_prctl is about, or null.
struct BaseRequest {
  std::uint64_t* base;
  bool sets;
};
BaseRequest base_request(ThreadState& state, int request);

// Where a frame goes if `stack` is in use, and where the one is that a handler has just returned from.
std::uint64_t frame_below(std::uint64_t stack);
inline std::uint64_t frame_returned_from(const Registers& registers) { return registers[kRsp] - sizeof(std::uint64_t); }

// Fills in the registers of a frame that will be at `address`, and has the guest go on at `handler`.
void enter_signal_handler(Run& run, cheri_jni_signal_frame& frame, std::uint64_t address, std::uint64_t handler);

// Before that, for a page fault.
void describe_access(cheri_jni_signal_frame& frame, bool is_write, bool is_fetch);

// Any bytes will do: the translator loads no register that could lead out of the guest's addresses.
void leave_signal_handler(Run& run, const cheri_jni_signal_frame& frame);

}  // namespace cheri_jni::translator
