#include "libcheri-jni/support/placeholders.h"

#include <gtest/gtest.h>

#include <string>

namespace cheri_jni {
namespace {

using enum Relation;

TEST(Placeholders, APlainPathIsComparedNameByName) {
  EXPECT_EQ(relate("/", "/"), kSame);
  EXPECT_EQ(relate("/", "/a"), kAbove);
  EXPECT_EQ(relate("/a", "/"), kBelow);
  EXPECT_EQ(relate("/a/b", "/a/b"), kSame);
  EXPECT_EQ(relate("/a/b/c", "/a/b"), kBelow);
  EXPECT_EQ(relate("/a/bc", "/a/b"), kApart);
  EXPECT_EQ(relate("/a/b", "/a/<b>"), kApart);
}

TEST(Placeholders, ANumberIsDecimalOrHexadecimal) {
  for (const char* number : {"7", "8231907", "DEADBEEF1", "123e4567-e89b-12d3-a456-426614174000"}) {
    EXPECT_EQ(relate(std::string("/tmp/app") + number + ".db", "/tmp/app<number>.db"), kSame) << number;
  }
  for (const char* other : {"", "face", "1x", "-1", "1-", "1.db.1", "1/2", "1_2"}) {
    EXPECT_EQ(relate(std::string("/tmp/app") + other + ".db", "/tmp/app<number>.db"), kApart) << other;
  }
  EXPECT_EQ(relate("/tmp/app1", "/tmp/app<number>/data"), kAbove);
  EXPECT_EQ(relate("/tmp/app1/data/x", "/tmp/app<number>/data"), kBelow);
  EXPECT_EQ(relate("/tmp/1-2-a", "/tmp/<number>-<number>-a"), kSame);
}

TEST(Placeholders, LettersAreExactlySix) {
  EXPECT_EQ(relate("/tmp/appA9xQ2z", "/tmp/app<XXXXXX>"), kSame);
  for (const char* other : {"", "A9xQ2", "A9xQ2zz", "A9x.2z", "A9x/2z", "A9x@2z", "A9x\xC3\xA9z"}) {
    EXPECT_EQ(relate(std::string("/tmp/app") + other, "/tmp/app<XXXXXX>"), kApart) << other;
  }
}

TEST(Placeholders, NoNameMakesTheSearchExplode) {
  std::string pattern = "/";
  for (int count = 0; count < 10; ++count) {
    pattern += kNumberPlaceholder;
  }
  EXPECT_EQ(relate('/' + std::string(254, '1') + 'x', pattern), kApart);
}

}  // namespace
}  // namespace cheri_jni
