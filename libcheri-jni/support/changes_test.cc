#include "libcheri-jni/support/changes.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

namespace cheri_jni {
namespace {

TEST(Changes, ReachOnlyTheBytesThatDiffer) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test is repeatable.
  for (int round = 0; round < 200; ++round) {
    const std::size_t size = random() % 5000;
    const std::size_t start = random() % 64;
    const unsigned rarity = 1U << random() % 12;
    std::vector<std::byte> from(start + size + 64, std::byte{1});
    std::vector<std::byte> agreed(from.size(), std::byte{2});
    std::vector<std::byte> to(from.size(), std::byte{3});
    std::vector<std::byte> expected = to;
    for (std::size_t i = start; i < start + size; ++i) {
      from[i] = random() % rarity == 0 ? expected[i] = std::byte{4} : agreed[i];
    }
    carry_changes(&from[start], &agreed[start], &to[start], size);
    ASSERT_EQ(to, expected);
    ASSERT_TRUE(std::equal(&from[start], &from[start + size], &agreed[start]));
  }
}

}  // namespace
}  // namespace cheri_jni
