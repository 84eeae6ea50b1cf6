#include "libcheri-jni/binary/process/prefetcher.h"

#include <algorithm>

#include "libcheri-jni/binary/region/shared_region.h"

namespace cheri_jni::binary::process {

void Prefetcher::learn(Word function, const abi::Arguments& arguments, Word operation, Word argument) {
  constexpr std::uint16_t kCallsRemembered = 1024;
  const Word* integer = std::ranges::find(arguments.integers, argument);
  if (argument == 0 || integer == std::end(arguments.integers)) {
    return;
  }
  if (habits_ == nullptr) {
    habits_ = std::make_unique<std::array<Habit, CHERI_JNI_PREFETCHES>>();
  }
  Habit& habit = (*habits_)[cheri_jni_prefetch_index(function)];
  if (habit.function != function) {
    habit = {.function = function, .calls_left = kCallsRemembered};
  }
  const Question question{static_cast<std::uint32_t>(operation),
                          static_cast<std::uint32_t>(integer - arguments.integers)};
  const auto known = std::span(habit.questions).first(habit.count);
  if (known.size() < habit.questions.size() && std::ranges::find(known, question) == known.end()) {
    habit.questions[habit.count++] = question;
  }
}

bool Prefetcher::prefetch(Habit& habit, const abi::Arguments& arguments, Host& host, cheri_jni_shortcuts& shared) {
  cheri_jni_prefetch& prefetch = shared.prefetches[cheri_jni_prefetch_index(habit.function)];
  std::size_t count = 0;
  for (const auto& [operation, integer] : std::span(habit.questions).first(habit.count)) {
    if (const std::optional<Word> value = host.prefetch(operation, arguments.integers[integer])) {
      cheri_jni_answer& answer = prefetch.answers[count++];
      store_if_different(answer.operation, operation);
      store_if_different(answer.integer, integer);
      store_if_different(answer.value, *value);
    }
  }
  store_if_different(prefetch.count, std::uint64_t{count});
  if (--habit.calls_left == 0) {
    habit.function = 0;
  }
  return count != 0;
}

}  // namespace cheri_jni::binary::process
