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
  // For the first host call that crosses in a call. Once its answer is prefetched, the next query will come first.
  void learn(Word function, const abi::Arguments& arguments, Word operation, Word argument);

  // Says whether there are any answers.
  bool prefetch(Word function, const abi::Arguments& arguments, Host& host, Shared<cheri_jni_shortcuts> shared) {
    Pattern* pattern = patterns_ != nullptr ? &(*patterns_)[cheri_jni_prefetch_index(function)] : nullptr;
    return pattern != nullptr && pattern->function == function && prefetch(*pattern, arguments, host, shared);
  }

 private:
  struct Query {
    std::uint32_t operation;
    std::uint32_t integer;
    bool operator==(const Query&) const = default;
  };

  struct Pattern {
    Word function = 0;
    std::uint16_t calls_left = 0;  // Then it is forgotten, in case it has changed.
    std::uint8_t count = 0;
    std::array<Query, CHERI_JNI_MOST_ANSWERS> queries{};
  };

  static bool prefetch(Pattern& pattern, const abi::Arguments& arguments, Host& host,
                       Shared<cheri_jni_shortcuts> shared);

  std::unique_ptr<std::array<Pattern, CHERI_JNI_PREFETCHES>> patterns_;
};

}  // namespace cheri_jni::binary::process
