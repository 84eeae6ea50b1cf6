#include "jvm/agent/restart/old_numbers.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

namespace cheri_jni::agent {
namespace {

TEST(OldNumbersTest, AMethodWhoseCallsWereAllSeenGaveOnlyThose) {
  OldNumbers old(std::vector<jlong>{0, 1, 2}, false);
  old.note_new(3);
  EXPECT_TRUE(old.contains(2));
  EXPECT_FALSE(old.contains(3));
}

TEST(OldNumbersTest, OneThatCountedMayHaveGivenAnyHigherNumber) {
  const OldNumbers old(std::vector<jlong>{10, 12, 14, 16}, true);
  EXPECT_TRUE(old.contains(1001));
  EXPECT_FALSE(old.contains(9));
}

TEST(OldNumbersTest, AnyOtherMayHaveGivenWhatItGivesNow) {
  OldNumbers old(std::vector<jlong>{0, 0, 0, 0}, true);
  EXPECT_FALSE(old.contains(5));
  old.note_new(5);
  EXPECT_TRUE(old.contains(5));
  EXPECT_FALSE(old.contains(6));
}

TEST(OldNumbersTest, CountingGoesUpByOneAtMost) {
  EXPECT_FALSE(OldNumbers(std::vector<jlong>{0, 1, 4, 9}, true).has_counted(1));
  EXPECT_FALSE(OldNumbers(std::vector<jlong>{57}, false).has_counted(57));
  EXPECT_TRUE(OldNumbers(std::vector<jlong>{1}, false).has_counted(1));
  EXPECT_TRUE(OldNumbers(std::vector<jlong>{1000, 1001}, false).has_counted(1001));
  OldNumbers old(std::vector<jlong>{0, 0, 0, 0}, true);
  for (const jlong number : {0, 1, 2, 100}) {
    old.note_new(number);
  }
  EXPECT_TRUE(old.has_counted(2));
  EXPECT_FALSE(old.has_counted(100));
}

TEST(OldNumbersTest, ACountDoesNotStartAgainFurtherOn) {
  OldNumbers strayed(std::vector<jlong>{0, 0, 0, 0}, true);
  strayed.note_new(3);
  strayed.note_new(0);
  EXPECT_FALSE(strayed.has_counted(0));
  OldNumbers set_up_again(std::vector<jlong>{0, 1, 2, 3}, true);
  set_up_again.note_new(20);
  EXPECT_TRUE(set_up_again.has_counted(20));
}

TEST(OldNumbersTest, BeyondWhatIsKeptOnlyRisingNumbersCount) {
  OldNumbers indices({}, true);
  OldNumbers hashes({}, true);
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp,cert-msc32-c)
  for (jlong count = 0; count <= jlong{2 * OldNumbers::kMostKept}; ++count) {
    indices.note_new(count);
    hashes.note_new(static_cast<jlong>(random()));
  }
  EXPECT_TRUE(indices.contains(2 * OldNumbers::kMostKept));
  EXPECT_FALSE(hashes.contains(jlong{1} << 40));
}

}  // namespace
}  // namespace cheri_jni::agent
