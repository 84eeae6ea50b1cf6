// Numbers that Java may still hold, though their files are closed. Each stays taken in the JVM, so that it never names
// a new file, for Java or for a later instance. Thread-safe.
//
// Two domains may each have a sandbox of one name, so a sandbox is known by the address of its authority.
#pragma once

#include <string_view>
#include <vector>

#include "libcheri-jni/policy/authority.h"
#include "libcheri-jni/system/core/jvm_descriptors.h"

namespace cheri_jni::system_calls {

// A number of the JVM's table that is held for a sandbox.
struct HeldNumber {
  Descriptor descriptor;
  DescriptorShare share;
  int times_given_to_java = 0;  // It is in that many FileDescriptors.
};

// Puts a placeholder at each, on which reading and writing give EBADF. The number is free again once the library or
// Java closes it. Most were never seen by Java and are never closed, so a sandbox's oldest go, with a log line, when it
// has more than kMostRetiredNumbers. Those of the last call, and those in a FileDescriptor, always stay.
inline constexpr std::size_t kMostRetiredNumbers = 256;
void retire_numbers(const Authority* sandbox, std::string_view name, std::vector<HeldNumber> numbers) noexcept;

bool is_retired_number(int number);

// For the library's close. False unless the number is one that this sandbox retired.
bool release_retired_number(const Authority* sandbox, int number);

// For a FileDescriptor that no longer holds the number. False unless this sandbox had put it in one.
bool release_retired_number_of_java(const Authority* sandbox, int number);

// Java is closing one FileDescriptor that holds this number. Says whether another holds it too.
bool keep_retired_number_for_java(int number);

// For when Java can hold none of them any more.
void release_retired_numbers(const Authority* sandbox);

}  // namespace cheri_jni::system_calls
