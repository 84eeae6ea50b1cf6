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

jsize check_length(Call& call, GuestInteger<jsize> length) {
  if (const std::optional<jsize> checked = length.between(0, std::numeric_limits<jsize>::max())) {
    return *checked;
  }
  throw_java(call.java(), "java/lang/NegativeArraySizeException", text(length.unchecked()));
}

}  // namespace cheri_jni::boundary
