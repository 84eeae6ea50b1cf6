#include "libcheri-jni/binary/translated/tuner.h"

#include <utility>

#include "libcheri-jni/abi/translated.h"

namespace cheri_jni::binary::translated {
namespace {

constexpr std::chrono::milliseconds kSamplingPeriod{10};
constexpr std::size_t kHitsOfStage = 10;
constexpr unsigned kMostMisses = 20;

// About what can be translated in one period.
constexpr std::size_t kCodeOfPeriod = 256 << 10;

}  // namespace

std::chrono::milliseconds Tuner::period() const {
  return stage_ == Stage::kLaidOut || misses_ >= kMostMisses ? 50 * kSamplingPeriod : kSamplingPeriod;
}

void Tuner::sample(bool is_running, std::uint64_t counters) {
  const std::size_t size = machine_.code_size();
  const bool is_translating = size - std::exchange(last_size_, size) > kCodeOfPeriod / 16;
  misses_ = is_running ? 0 : misses_ + 1;
  hits_ += is_running && !is_translating ? 1 : 0;
  if (stage_ == Stage::kWaiting && hits_ >= patience_ * (kHitsOfStage + size / kCodeOfPeriod)) {
    machine_.count_branches(counters, CHERI_JNI_COUNTERS_SIZE);
    stage_ = Stage::kCounting;
  } else if (stage_ == Stage::kCounting && hits_ >= kHitsOfStage) {
    machine_.lay_out();
    counted_size_ = size;
    stage_ = Stage::kLaidOut;
  } else if (stage_ == Stage::kLaidOut && size > 2 * counted_size_ + kCodeOfPeriod / 4) {
    patience_ *= 4;
    stage_ = Stage::kWaiting;
  } else {
    return;
  }
  hits_ = 0;
}

}  // namespace cheri_jni::binary::translated
