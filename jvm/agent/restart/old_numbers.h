// The numbers that one method gave in earlier instances, as far as that is known.
#pragma once

#include <jni.h>

#include <algorithm>
#include <cstddef>
#include <limits>
#include <span>
#include <unordered_set>
#include <utility>

namespace cheri_jni::agent {

// Only a method's first results are seen. If it gave more, then whatever it gives now it may have given before. So
// this holds each old number that could name a new object of that method's making. Not thread-safe.
class OldNumbers {
 public:
  static constexpr std::size_t kMostKept = 1 << 14;

  OldNumbers(std::span<const jlong> first, bool gave_more) : known_(first.begin(), first.end()), gave_more_(gave_more) {
    const auto is_uneven = [&](jlong one, jlong next) { return next <= one || next - one != first[1] - first[0]; };
    if (gave_more && first.size() >= 3 && std::ranges::adjacent_find(first, is_uneven) == first.end()) {
      all_from_ = first[0];
    }
    start_ = first.size() >= 2 && first[1] - first[0] == 1 ? first[0] : 0;
    end_ = start_;
    may_count_ = std::ranges::all_of(first, [&](jlong number) { return count(number); });
  }

  // For each that the new instance gives, which is not negative.
  void note_new(jlong number) {
    // A count starts again where it did before.
    if (!std::exchange(has_new_, true) && !has_counted(number) && number > std::max<jlong>(end_, 1)) {
      may_count_ = false;
    }
    if (gave_more_) {
      count(number);
    }
    if (!gave_more_ || contains(number)) {
      return;
    }
    if (known_.size() < kMostKept) {
      known_.insert(number);
      records_ += number > highest_ ? 1 : 0;
      highest_ = std::max(highest_, number);
    } else if (records_ > kMostKept / 2) {  // Otherwise they are such as hashes, and are not counted out.
      all_from_ = std::ranges::min(known_);
    }
  }

  [[nodiscard]] bool contains(jlong number) const { return number >= all_from_ || known_.contains(number); }

  // Whether its first results went up by one at most, from 0 or 1 unless the second followed the first.
  [[nodiscard]] bool may_count() const { return may_count_; }
  [[nodiscard]] bool has_counted(jlong number) const {
    return may_count_ && number >= start_ && (number < end_ || number >= all_from_);
  }

 private:
  bool count(jlong number) {
    const bool is_next = number >= start_ && number <= std::max<jlong>(end_, 1) && number != kLargest;
    end_ = is_next ? std::max(end_, number + 1) : end_;
    return is_next;
  }

  static constexpr jlong kLargest = std::numeric_limits<jlong>::max();

  std::unordered_set<jlong> known_;
  bool gave_more_;
  bool may_count_ = false;
  bool has_new_ = false;
  jlong start_ = 0;            // It has counted from here,
  jlong end_ = 0;              // to just below here.
  jlong all_from_ = kLargest;  // All from here up are old.
  jlong highest_ = -1;
  std::size_t records_ = 0;  // How many were the highest so far.
};

}  // namespace cheri_jni::agent
