#include "jvm/jdk/modified_utf8.h"

#include <gtest/gtest.h>

namespace cheri_jni {
namespace {

TEST(ModifiedUtf8, EveryUnitSurvivesEncodingAndDecoding) {
  std::u16string all;
  for (unsigned unit = 0; unit <= 0xFFFF; ++unit) {
    all += static_cast<char16_t>(unit);
  }
  std::string bytes;
  append_modified_utf8(bytes, all);
  EXPECT_EQ(bytes.find('\0'), std::string::npos);
  EXPECT_TRUE(is_modified_utf8(bytes));
  EXPECT_TRUE(decode_modified_utf8(bytes) == all);
}

TEST(ModifiedUtf8, ALeadByteWithoutItsSequenceStandsForItself) {
  EXPECT_EQ(repair_modified_utf8("caf\xE9"), "caf\xC3\xA9");
  EXPECT_EQ(repair_modified_utf8("\xC3"), "\xC3\x83");
}

TEST(ModifiedUtf8, AStrayContinuationCostsTheLastCharacterAsOnHotSpot) {
  EXPECT_EQ(repair_modified_utf8("\x80xy"), "\xC2\x80x");
}

TEST(ModifiedUtf8, OverlongFormsAreNotWellFormedExceptForNul) {
  EXPECT_TRUE(is_modified_utf8("\xC0\x80"));
  EXPECT_FALSE(is_modified_utf8("\xC0\xAF"));
  EXPECT_FALSE(is_modified_utf8("\xE0\x80\xAF"));
}

TEST(ModifiedUtf8, WhatIsRepairedIsWellFormed) {
  const std::string kinds = "a\x80\xBF\xC0\xDF\xE0\xEF\xF0\xFF";
  for (const char first : kinds) {
    for (const char second : kinds) {
      for (const char third : kinds) {
        for (const char fourth : kinds) {
          const std::string repaired = repair_modified_utf8({first, second, third, fourth});
          ASSERT_TRUE(is_modified_utf8(repaired)) << testing::PrintToString(repaired);
        }
      }
    }
  }
}

TEST(ModifiedUtf8, FourByteFormsBecomeSurrogatePairsOnlyInOtherwiseGoodText) {
  EXPECT_EQ(accept_four_byte_forms("\xF0\x9F\x98\x80"), "\xED\xA0\xBD\xED\xB8\x80");
  EXPECT_EQ(accept_four_byte_forms("\xF0\x9F\x98\x80\xE9"), "\xF0\x9F\x98\x80\xE9");
  EXPECT_EQ(accept_four_byte_forms("\xF4\x90\x80\x80"), "\xF4\x90\x80\x80");  // Beyond U+10FFFF.
}

}  // namespace
}  // namespace cheri_jni
