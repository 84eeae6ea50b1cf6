// Copying a sandbox's arguments out of its memory. Each is checked only once it is the host's own.
#pragma once

#include <jni.h>

#include <cstdint>
#include <optional>
#include <string>

#include "jvm/boundary/call/call.h"
#include "jvm/boundary/handles/primitive_array.h"

namespace cheri_jni::boundary {

template <typename T>
T read_value(Call& call, GuestPointer from) {
  T value;
  call.guest().read(from, std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

inline GuestPointer advance(GuestPointer pointer, std::size_t bytes) {
  return GuestPointer(pointer.unchecked() + bytes);
}

// Gives bytes to be compared with real names: they may be malformed. `what` is for messages.
std::string read_name(Call& call, GuestPointer from, const char* what);

// Gives well-formed modified UTF-8, which the JVM can be trusted with.
std::string read_text(Call& call, GuestPointer from, const char* what);

// Memory is taken only as fast as the sandbox proves to have it, whatever `count` it claims.
template <typename String>
String read_sequence(Call& call, GuestPointer from, std::size_t count) {
  constexpr std::size_t kFirstStep = 1 << 16;
  String sequence;
  while (sequence.size() < count) {
    const std::size_t done = sequence.size();
    sequence.resize(std::min(count, kFirstStep + 2 * done));
    call.guest().read(advance(from, done * sizeof(sequence[0])),
                      std::as_writable_bytes(std::span(sequence).subspan(done)));
  }
  return sequence;
}

inline void report_is_copy(Call& call, GuestPointer is_copy, bool answer) {
  if (!is_copy.is_null()) {
    const std::byte value{answer};
    call.guest().write(is_copy, {&value, 1});
  }
}

// For a new array's or string's. Throws JavaThrew if it is negative.
[[nodiscard]] jsize check_length(Call& call, GuestInteger<jsize> length);

// Where these give nothing, the JVM has thrown its usual exception.
[[nodiscard]] std::optional<jsize> check_index(Call& call, const Object& object_array, GuestInteger<jsize> index);
[[nodiscard]] std::optional<Range> check_range(Call& call, const PrimitiveArray& array, GuestInteger<jsize> start,
                                               GuestInteger<jsize> count);
[[nodiscard]] std::optional<Range> check_range(Call& call, jstring string, GuestInteger<jsize> start,
                                               GuestInteger<jsize> count);

// As Guest::share_more, for any size.
[[nodiscard]] SharedMemory share_memory(Call& call, GuestPointer pointer, std::size_t size, const void* kept);

}  // namespace cheri_jni::boundary
