#include "jvm/boundary/guest_input.h"

#include <limits>

#include "jvm/boundary/modified_utf8.h"

namespace cheri_jni::boundary {
namespace {

std::string read_modified_utf8(Call& call, GuestPointer from, std::size_t limit, const char* what) {
  if (from.is_null()) {
    fail(Reason::kNullPointer, what, " is null");
  }
  std::optional<std::string> bytes = call.guest().read_string(from, limit);
  if (!bytes) {
    fail(Reason::kJniMisuse, what, " is longer than ", limit, " bytes");
  }
  if (is_ascii(*bytes)) {
    return std::move(*bytes);
  }
  const std::optional<std::u16string> characters = decode_modified_utf8(*bytes);
  if (!characters) {
    fail(Reason::kJniMisuse, what, " is not modified UTF-8: \"", printable(*bytes), '"');
  }
  bytes->clear();
  append_modified_utf8(*bytes, *characters);
  return std::move(*bytes);
}

}  // namespace

// As in a class file.
std::string read_name(Call& call, GuestPointer from, const char* what) {
  return read_modified_utf8(call, from, std::numeric_limits<std::uint16_t>::max(), what);
}

// HotSpot counts a string's bytes in an int, and re-encoding may add half.
std::string read_text(Call& call, GuestPointer from, const char* what) {
  return read_modified_utf8(call, from, std::numeric_limits<jint>::max() / 2, what);
}

std::size_t require_size(jlong size, const char* what) {
  if (size < 0) {
    fail(Reason::kJniMisuse, what, " is ", size);
  }
  return static_cast<std::size_t>(size);
}

}  // namespace cheri_jni::boundary
