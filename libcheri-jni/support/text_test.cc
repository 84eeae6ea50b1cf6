#include "libcheri-jni/support/text.h"

#include <gtest/gtest.h>

namespace cheri_jni {
namespace {

TEST(TextTest, DecodesTheFirstAndLastCharacterOfEachSize) {
  for (const auto& [bytes, code] : std::initializer_list<std::pair<std::string, char32_t>>{{"\x7F", 0x7F},
                                                                                           {"\u0080", 0x80},
                                                                                           {"\u07FF", 0x7FF},
                                                                                           {"\u0800", 0x800},
                                                                                           {"\uFFFF", 0xFFFF},
                                                                                           {"\U00010000", 0x10000},
                                                                                           {"\U0010FFFF", 0x10FFFF}}) {
    const Utf8Character character = decode_utf8(bytes + "more").value_or(Utf8Character{});
    EXPECT_EQ(character.code, code);
    EXPECT_EQ(character.size, bytes.size());
  }
}

TEST(TextTest, RefusesWhatIsNotStandardUtf8) {
  for (const char* bytes : {"\x80\x80", "\xC0\x80", "\xC2", "\xC2!", "\xE0\x9F\xBF", "\xED\xA0\x80", "\xF0\x8F\xBF\xBF",
                            "\xF4\x90\x80\x80", "\xF8\x88\x80\x80\x80", "\xFF"}) {
    EXPECT_FALSE(decode_utf8(bytes)) << printable(bytes);
  }
}

TEST(TextTest, PrintableEscapesWhatATerminalWouldActOn) {
  EXPECT_EQ(printable("é\u00A0\x1B[2J\n\x7F\u009B\xE2\x82"),
            "é\u00A0"
            R"(\x1b[2J\x0a\x7f\xc2\x9b\xe2\x82)");
  EXPECT_EQ(printable(std::string(5000, 'a')), std::string(4096, 'a') + "...");
}

}  // namespace
}  // namespace cheri_jni
