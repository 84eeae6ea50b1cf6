// Learns what each function asks first about its arguments, and sends the answers with its next call: see
// abi/process_shortcuts.h.
#pragma once

#include <array>
#include <memory>

#include "libcheri-jni/abi/arguments.h"
#include "libcheri-jni/abi/process_shortcuts.h"
#include "libcheri-jni/guest.h"

namespace cheri_jni::binary::process {

// One for each channel.
class Prefetcher {
 public:
  // For the first host call that crosses in a call. Once its answer is prefetched, the next question will come first.
  void learn(Word function, const abi::Arguments& arguments, Word operation, Word argument);

  // Says whether there are any answers.
  bool prefetch(Word function, const abi::Arguments& arguments, Host& host, cheri_jni_shortcuts& shared) {
    Habit* habit = habits_ != nullptr ? &(*habits_)[cheri_jni_prefetch_index(function)] : nullptr;
    return habit != nullptr && habit->function == function && prefetch(*habit, arguments, host, shared);
  }

 private:
  struct Question {
    std::uint32_t operation;
    std::uint32_t integer;
    bool operator==(const Question&) const = default;
  };

  struct Habit {
    Word function = 0;
    std::uint16_t calls_left = 0;  // Then it is forgotten, in case it has changed.
    std::uint8_t count = 0;
    std::array<Question, CHERI_JNI_MOST_ANSWERS> questions{};
  };

  static bool prefetch(Habit& habit, const abi::Arguments& arguments, Host& host, cheri_jni_shortcuts& shared);

  std::unique_ptr<std::array<Habit, CHERI_JNI_PREFETCHES>> habits_;
};

}  // namespace cheri_jni::binary::process
