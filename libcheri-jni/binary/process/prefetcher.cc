#include "libcheri-jni/binary/process/prefetcher.h"

#include <algorithm>

namespace cheri_jni::binary::process {
namespace {

static_assert(CHERI_JNI_FIRST_STACK_WORD == abi::kIntegerRegisters);

// Zero if the call has no such word.
Word word_of(const abi::Arguments& arguments, std::size_t index) {
  if (index < abi::kIntegerRegisters) {
    return arguments.integers[index];
  }
  return index - abi::kIntegerRegisters < arguments.stack_words ? arguments.stack[index - abi::kIntegerRegisters] : 0;
}

}  // namespace

void Prefetcher::learn(Word function, const abi::Arguments& arguments, Word operation, Word argument) {
  constexpr std::uint16_t kCallsRemembered = 1024;
  const std::size_t words = abi::kIntegerRegisters + arguments.stack_words;
  std::uint32_t integer = 0;
  while (integer < words && word_of(arguments, integer) != argument) {
    ++integer;
  }
  if (argument == 0 || integer == words) {
    return;
  }
  if (patterns_ == nullptr) {
    patterns_ = std::make_unique<std::array<Pattern, CHERI_JNI_PREFETCHES>>();
  }
  Pattern& pattern = (*patterns_)[cheri_jni_prefetch_index(function)];
  if (pattern.function != function) {
    pattern = {.function = function, .calls_left = kCallsRemembered};
  }
  const Query query{static_cast<std::uint32_t>(operation), integer};
  const auto known = std::span(pattern.queries).first(pattern.count);
  if (known.size() < pattern.queries.size() && std::ranges::find(known, query) == known.end()) {
    pattern.queries[pattern.count++] = query;
  }
}

bool Prefetcher::prefetch(Pattern& pattern, const abi::Arguments& arguments, Host& host,
                          Shared<cheri_jni_shortcuts> shared) {
  const auto place = shared.member(&cheri_jni_shortcuts::prefetches)[cheri_jni_prefetch_index(pattern.function)];
  std::size_t count = 0;
  for (const auto& [operation, integer] : std::span(pattern.queries).first(pattern.count)) {
    if (const std::optional<Word> value = host.prefetch(operation, word_of(arguments, integer))) {
      const auto answer = place.member(&cheri_jni_prefetch::answers)[count++];
      answer.member(&cheri_jni_answer::operation).store(operation);
      answer.member(&cheri_jni_answer::integer).store(integer);
      answer.member(&cheri_jni_answer::value).store(*value);
    }
  }
  place.member(&cheri_jni_prefetch::count).store(std::uint64_t{count});
  if (--pattern.calls_left == 0) {
    pattern.function = 0;
  }
  return count != 0;
}

}  // namespace cheri_jni::binary::process
