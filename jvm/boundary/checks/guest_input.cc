#include "jvm/boundary/checks/guest_input.h"

#include <limits>

#include "jvm/jdk/modified_utf8.h"

namespace cheri_jni::boundary {
namespace {

std::string read_c_string(Call& call, GuestPointer from, std::size_t limit, const char* what) {
  if (from.is_null()) {
    fail(Reason::kNullPointer, what, " is null");
  }
  std::optional<std::string> bytes = call.guest().read_string(from, limit);
  if (!bytes) {
    fail(Reason::kJniMisuse, what, " is longer than ", limit, " bytes");
  }
  return accept_four_byte_forms(std::move(*bytes));
}

}  // namespace

// Far longer than a class file allows, so that a name that is too long gets Java's usual error.
std::string read_name(Call& call, GuestPointer from, const char* what) {
  constexpr std::size_t kLongestName = 1 << 20;
  return read_c_string(call, from, kLongestName, what);
}

// HotSpot counts a string's bytes in an int, and repairing may double them.
std::string read_text(Call& call, GuestPointer from, const char* what) {
  return repair_modified_utf8(read_c_string(call, from, std::numeric_limits<jint>::max() / 2, what));
}

std::size_t require_length(Call& call, jsize length) {
  if (length < 0) {
    throw_java(call.java(), "java/lang/NegativeArraySizeException", text(length));
  }
  return static_cast<std::size_t>(length);
}

std::size_t require_size(jlong size, const char* what) {
  if (size < 0) {
    fail(Reason::kJniMisuse, what, " is ", size);
  }
  return static_cast<std::size_t>(size);
}

}  // namespace cheri_jni::boundary
