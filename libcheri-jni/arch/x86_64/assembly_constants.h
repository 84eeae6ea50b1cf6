// Hands offsets and constants from C++ to assembly at build time, so that the two cannot disagree.
//
// Each CHERI_JNI_DEFINE leaves a "#define" as text in the object file, where cheri_jni_assembly (in ../CMakeLists.txt)
// finds it. Whoever uses an assembly file defines the numbers of its own structures, so this folder includes none.
#pragma once

#include <cstddef>

#include "libcheri-jni/abi/arguments.h"
#include "libcheri-jni/arch/x86_64/gates.h"

#define CHERI_JNI_ASSEMBLY_CONSTANTS [[gnu::used]] inline void define_assembly_constants()
#define CHERI_JNI_DEFINE(name, value) asm volatile(".asciz \"#define " #name " %c0\"" : : "i"(value))

namespace cheri_jni::arch {

CHERI_JNI_ASSEMBLY_CONSTANTS {
  CHERI_JNI_DEFINE(ARGUMENTS_INTEGERS, offsetof(abi::Arguments, integers));
  CHERI_JNI_DEFINE(ARGUMENTS_FLOATS, offsetof(abi::Arguments, floats));
  CHERI_JNI_DEFINE(ARGUMENTS_STACK, offsetof(abi::Arguments, stack));
  CHERI_JNI_DEFINE(ARGUMENTS_STACK_WORDS, offsetof(abi::Arguments, stack_words));
  static_assert(sizeof(abi::Arguments) % 16 == 0, "one on the stack must keep the stack aligned");
  CHERI_JNI_DEFINE(ARGUMENTS_SIZE, sizeof(abi::Arguments));

  CHERI_JNI_DEFINE(GATE_STOP_FLAGS, offsetof(Gate, stop_flags));
  CHERI_JNI_DEFINE(GATE_ENTRY_STACK, offsetof(Gate, entry_stack));
  CHERI_JNI_DEFINE(GATE_EXIT_STACK, offsetof(Gate, exit_stack));
  CHERI_JNI_DEFINE(GATE_DATA_STACK_TOP, offsetof(Gate, data_stack_top));
  CHERI_JNI_DEFINE(GATE_IN_FLIGHT, offsetof(Gate, in_flight));
  CHERI_JNI_DEFINE(GATE_NEEDS_HOST_TO_END, offsetof(Gate, needs_host_to_end));
  CHERI_JNI_DEFINE(EXIT_FRAME_PRESERVED, offsetof(ExitFrame, preserved));
  CHERI_JNI_DEFINE(EXIT_FRAME_RETURN_ADDRESS, offsetof(ExitFrame, return_address));
  CHERI_JNI_DEFINE(GENERAL_ENTRY_BIT, kGeneralEntryBit);
}

}  // namespace cheri_jni::arch
