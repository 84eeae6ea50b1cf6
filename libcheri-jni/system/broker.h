// System calls for one instance of a capability sandbox.
#pragma once

#include <array>
#include <memory>

#include "libcheri-jni/guest.h"
#include "libcheri-jni/policy/authority.h"

namespace cheri_jni {

// Owns the instance's descriptors and working directory, and closes them when destroyed. Thread-safe.
class Broker {
 public:
  static std::unique_ptr<Broker> create(Authority& authority);

  virtual ~Broker() = default;

  // Numbers, structures and errors are Linux's on x86-64. Gives the result or -errno; a bad pointer throws Fault.
  virtual std::int64_t call(Guest& guest, Host& host, Word number, const std::array<Word, 6>& arguments) = 0;

  // Makes calls that wait, now or later, give up with -EINTR. From any thread.
  virtual void cancel() = 0;
};

}  // namespace cheri_jni
