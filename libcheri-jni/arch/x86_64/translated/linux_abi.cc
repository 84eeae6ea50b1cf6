#include "libcheri-jni/arch/x86_64/translated/linux_abi.h"

#include <asm/prctl.h>

#include <bit>
#include <cstring>

namespace cheri_jni::translator {
namespace {

// In the order of Register.
constexpr std::array kSavedAs = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                 REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};

static_assert(sizeof(XsaveImage) == sizeof cheri_jni_signal_frame::vectors);

}  // namespace

BaseRequest base_request(ThreadState& state, int request) {
  const bool is_fs = request == ARCH_SET_FS || request == ARCH_GET_FS;
  const bool is_gs = request == ARCH_SET_GS || request == ARCH_GET_GS;
  return {is_fs ? &state.fs_base : (is_gs ? &state.gs_base : nullptr),
          request == ARCH_SET_FS || request == ARCH_SET_GS};
}

std::uint64_t frame_below(std::uint64_t stack) {
  return ((stack - kRedZone - sizeof(cheri_jni_signal_frame)) & ~std::uint64_t{15}) - sizeof(std::uint64_t);
}

void enter_signal_handler(Run& run, cheri_jni_signal_frame& frame, std::uint64_t address, std::uint64_t handler) {
  Registers& registers = run.registers;
  greg_t* saved = frame.context.uc_mcontext.gregs;
  for (std::size_t i = 0; i < kSavedAs.size(); ++i) {
    saved[kSavedAs[i]] = static_cast<greg_t>(registers.general[i]);
  }
  saved[REG_RIP] = static_cast<greg_t>(registers.rip);
  saved[REG_EFL] = static_cast<greg_t>(registers.flags);
  frame.context.uc_mcontext.fpregs = std::bit_cast<fpregset_t>(address + offsetof(cheri_jni_signal_frame, vectors));
  XsaveImage vectors;
  run.save_vectors(vectors);
  std::memcpy(frame.vectors, &vectors, sizeof vectors);

  run.load_vectors({});
  registers.rip = handler;
  registers.flags = 0;
  registers[kRsp] = address;
  registers[kRdi] = static_cast<std::uint64_t>(frame.information.si_signo);
  registers[kRsi] = address + offsetof(cheri_jni_signal_frame, information);
  registers[kRdx] = address + offsetof(cheri_jni_signal_frame, context);
}

void describe_access(cheri_jni_signal_frame& frame, bool is_write, bool is_fetch) {
  constexpr greg_t kPageFault = 14;
  constexpr greg_t kWrite = 2;
  constexpr greg_t kByUser = 4;
  constexpr greg_t kFetch = 16;
  greg_t* saved = frame.context.uc_mcontext.gregs;
  saved[REG_TRAPNO] = kPageFault;
  saved[REG_ERR] = kByUser | (is_write ? kWrite : 0) | (is_fetch ? kFetch : 0);
  saved[REG_CR2] = std::bit_cast<greg_t>(frame.information.si_addr);
}

void leave_signal_handler(Run& run, const cheri_jni_signal_frame& frame) {
  const greg_t* saved = frame.context.uc_mcontext.gregs;
  for (std::size_t i = 0; i < kSavedAs.size(); ++i) {
    run.registers.general[i] = static_cast<std::uint64_t>(saved[kSavedAs[i]]);
  }
  run.registers.rip = static_cast<std::uint64_t>(saved[REG_RIP]);
  run.registers.flags = static_cast<std::uint64_t>(saved[REG_EFL]);
  run.load_vectors(std::bit_cast<XsaveImage>(frame.vectors));
}

}  // namespace cheri_jni::translator
