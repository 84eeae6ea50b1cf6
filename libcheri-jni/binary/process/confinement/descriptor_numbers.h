// Which descriptor numbers a process sandbox holds. abi/process_descriptors.h has the scheme.
#pragma once

#include <sys/types.h>

#include <map>
#include <mutex>
#include <optional>
#include <string_view>

#include "libcheri-jni/system/core/jvm_descriptors.h"
#include "libcheri-jni/untrusted.h"

namespace cheri_jni::confinement {

// Thread-safe; throws CallError.
class DescriptorNumbers {
 public:
  using Stream = std::optional<int>;  // Which of the JVM's standard streams a number stands for, if any.

  DescriptorNumbers(std::string_view sandbox, pid_t process);

  // Throws EBADF unless the sandbox holds the number.
  Stream stream(GuestInteger<int> number);

  // Takes a number from `wanted` up that is free in the JVM too.
  int reserve(GuestInteger<int> wanted, Stream stream);

  // The sandbox may hold it already.
  int reserve_exactly(GuestInteger<int> wanted, Stream stream);

  // Those that it does not hold are ignored.
  void release(unsigned first, unsigned last);

 private:
  struct Entry {
    system_calls::ReservedNumber number;
    Stream stream;
  };

  [[nodiscard]] int process_limit() const;
  std::optional<int> reserve_between(int lowest, int limit, Stream stream);

  const std::string_view sandbox_;
  const pid_t process_;
  std::mutex mutex_;
  std::map<int, Entry> held_;
};

}  // namespace cheri_jni::confinement
