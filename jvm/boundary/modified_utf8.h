// JNI's encoding of text. The JVM's decoder trusts its input, so a sandbox's bytes are decoded here.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cheri_jni::boundary {

bool is_ascii(std::string_view bytes);

// Also takes standard UTF-8's four-byte forms, as Android does. Gives nothing for any other malformed input.
std::optional<std::u16string> decode_modified_utf8(std::string_view bytes);

void append_modified_utf8(std::string& to, std::u16string_view characters);

}  // namespace cheri_jni::boundary
