// JNI's encoding of text. The JVM's decoder trusts its input, so a sandbox's bytes are decoded here.
#pragma once

#include <string>
#include <string_view>

namespace cheri_jni {

// Gives the UTF-16 units that HotSpot makes of these bytes, which hold no NUL and may be malformed.
std::u16string decode_modified_utf8(std::string_view bytes);

// Gives well-formed modified UTF-8 for the same units. Bytes that are well-formed stay as they are.
std::string repair_modified_utf8(std::string bytes);

bool is_modified_utf8(const std::string& bytes);

// Spells standard UTF-8's four-byte forms as surrogate pairs, as Android does, unless the text has some other flaw.
std::string accept_four_byte_forms(std::string bytes);

void append_modified_utf8(std::string& to, std::u16string_view characters);

}  // namespace cheri_jni
