#include "jvm/boundary/checks/guest_input.h"

#include <limits>

#include "jvm/boundary/resources/array_transfer.h"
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
  throw_java(call.java(), "java/lang/NegativeArraySizeException", text(length));
}

// In these three, the JVM makes the same check and fails it, so it reads and writes nothing.
std::optional<jsize> check_index(Call& call, const Object& object_array, GuestInteger<jsize> index) {
  jobjectArray elements = object_array.as_object_array();
  const std::optional<jsize> checked = index.index_below(object_array.array_length());
  if (!checked) {
    call.java()->GetObjectArrayElement(elements, index.unchecked());
  }
  return checked;
}

[[gnu::always_inline]] std::optional<Range> check_range(Call& call, const PrimitiveArray& array,
                                                        GuestInteger<jsize> start, GuestInteger<jsize> count) {
  std::optional<Range> range = Range::within(array.length, start, count);
  if (!range) {
    std::byte unused[sizeof(jlong)];
    read_elements(call.java(), array.get(), array.element, start.unchecked(), count.unchecked(), unused);
  }
  return range;
}

std::optional<Range> check_range(Call& call, jstring string, GuestInteger<jsize> start, GuestInteger<jsize> count) {
  std::optional<Range> range = Range::within(call.jni()->GetStringLength(string), start, count);
  if (!range) {
    jchar unused = 0;
    call.java()->GetStringRegion(string, start.unchecked(), count.unchecked(), &unused);
  }
  return range;
}

// Nothing can be reached through an empty range, so its pointer needs no check.
SharedMemory share_memory(Call& call, GuestPointer pointer, std::size_t size, const void* kept) {
  SharedMemory memory = size == 0 ? SharedMemory{0, {}, true, nullptr} : call.guest().share_more(pointer, size, kept);
  memory.pointer = pointer.unchecked();
  // A binary sandbox's addresses are the JVM's, and its Java half reads this one back.
  if (size == 0 && call.context().instance.borrowed_buffers() != nullptr) {
    memory.bytes = {reinterpret_cast<std::byte*>(memory.pointer), 0};
  }
  return memory;
}

}  // namespace cheri_jni::boundary
