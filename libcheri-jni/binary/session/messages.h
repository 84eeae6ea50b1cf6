// Filling a channel, for either engine.
#pragma once

#include <array>
#include <cstring>
#include <string>

#include "libcheri-jni/abi/arguments.h"
#include "libcheri-jni/abi/process_memory.h"
#include "libcheri-jni/shared.h"

namespace cheri_jni::binary {

using Words = std::array<Word, CHERI_JNI_WORDS>;

// Gives the words of the CHERI_JNI_CALL.
inline Words write_call(Shared<cheri_jni_channel> channel, Word function, const abi::Arguments& arguments) {
  for (std::size_t i = 0; i < abi::kFloatRegisters; ++i) {
    channel.member(&cheri_jni_channel::floats)[i].store(arguments.floats[i]);
  }
  channel.member(&cheri_jni_channel::stack_words).store(std::uint64_t{arguments.stack_words});
  channel.member(&cheri_jni_channel::buffer)
      .bytes()
      .copy_from(std::as_bytes(std::span(arguments.stack, arguments.stack_words)));
  const auto& integers = arguments.integers;
  return {function, integers[0], integers[1], integers[2], integers[3], integers[4], integers[5]};
}

// The text is shorter than the buffer.
inline void write_text(Shared<cheri_jni_channel> channel, const std::string& text) {
  channel.member(&cheri_jni_channel::buffer).bytes().copy_from(std::as_bytes(std::span(text.c_str(), text.size() + 1)));
}

// As much as an error message needs.
inline std::string read_text(Shared<cheri_jni_channel> channel) {
  std::array<char, 1024> copy{};
  channel.member(&cheri_jni_channel::buffer).bytes().copy_to(std::as_writable_bytes(std::span(copy)));
  return {copy.data(), strnlen(copy.data(), copy.size())};
}

}  // namespace cheri_jni::binary
