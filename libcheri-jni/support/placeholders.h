// A granted path may stand for names that differ from run to run, as "/tmp/app<number>/data" does.
#pragma once

#include <cstdint>
#include <string_view>

namespace cheri_jni {

// Hexadecimal digits and inner dashes, with at least one decimal digit: a counter, a time, a hash or a UUID.
inline constexpr std::string_view kNumberPlaceholder = "<number>";

// Six letters or digits, as from mkstemp.
inline constexpr std::string_view kLettersPlaceholder = "<XXXXXX>";

enum class Relation : std::uint8_t { kApart, kAbove, kSame, kBelow };

// Where `path` lies with respect to `pattern`. Both are absolute and normalised. No placeholder matches a slash.
Relation relate(std::string_view path, std::string_view pattern);

}  // namespace cheri_jni
