// What a method's calls show of whether its results can name objects at all.
#pragma once

#include <jni.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace cheri_jni::agent {

// Two objects that exist together have different numbers, and C chooses those. For results that are not negative. Not
// thread-safe.
class ResultPattern {
 public:
  // When a call returned.
  struct Moment {
    std::uint64_t instance;
    std::uint64_t calls;     // Of any of the sandbox's methods, so far.
    bool may_have_released;  // One of those is named as if it released something.
  };

  // `now` gives the Moment. That is slow, so it is asked only about the first calls.
  template <typename Clock>
  void note(jlong number, std::span<const std::optional<jlong>> arguments, const Clock& now) {
    constexpr std::size_t kMostCompared = 64;
    note_offsets(number, arguments);
    if (seen_ < kMostCompared) {
      const Moment moment = now();
      if (seen_ != 0 && number == last_ && moment.instance == last_moment_.instance) {
        repeats_at_once_ |= moment.calls == last_moment_.calls + 1;
        repeats_ |= repeats_at_once_ || !moment.may_have_released;
      }
      last_moment_ = moment;
    }
    has_varied_ |= seen_ != 0 && number != last_;
    last_ = number;
    ++seen_;
  }

  [[nodiscard]] bool has_varied() const { return has_varied_; }

  // One instance gave a number twice: with no other call in between, or at least none that is named as a release.
  [[nodiscard]] bool repeats_at_once() const { return repeats_at_once_; }
  [[nodiscard]] bool repeats() const { return repeats_; }

  // Each result was the magnitude of one parameter, or has kept its distance from that while both changed.
  [[nodiscard]] bool follows_argument() const {
    return std::ranges::any_of(offsets_, [&](const Offset& offset) { return offset && (has_varied_ || offset == 0U); });
  }

 private:
  using Offset = std::optional<std::uint64_t>;

  void note_offsets(jlong number, std::span<const std::optional<jlong>> arguments) {
    offsets_.resize(arguments.size());
    for (std::size_t index = 0; index < arguments.size(); ++index) {
      Offset offset;
      if (const std::optional<jlong> argument = arguments[index]) {
        const auto bits = static_cast<std::uint64_t>(*argument);
        offset = static_cast<std::uint64_t>(number) - (*argument < 0 ? -bits : bits);
      }
      offsets_[index] = seen_ == 0 || offsets_[index] == offset ? offset : std::nullopt;
    }
  }

  std::size_t seen_ = 0;
  jlong last_ = 0;
  Moment last_moment_{};
  std::vector<Offset> offsets_;  // By parameter, for as long as it has stayed the same.
  bool has_varied_ = false;
  bool repeats_at_once_ = false;
  bool repeats_ = false;
};

}  // namespace cheri_jni::agent
