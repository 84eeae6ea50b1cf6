// What JNI's other functions on arrays owe to the loans that a thread has open.
#pragma once

#include "jvm/boundary/call/call.h"

namespace cheri_jni::boundary {

// Brackets the host's own access to an array's elements. A critical section sees such a write, and has its own seen.
// The result of Get<Type>ArrayElements does not change with it. Throws Fault.
class ArrayAccess {
 public:
  ArrayAccess(Call& call, const Object& array, bool writes) : call_(call) {
    if (!call.thread().arrays.is_empty()) [[unlikely]] {
      prepare(array, writes);
    }
  }
  ArrayAccess(const ArrayAccess&) = delete;
  ~ArrayAccess() {
    if (changes_critical_copy_) [[unlikely]] {
      static_cast<void>(call_.java());  // The change is then fetched before the sandbox runs.
    }
  }

 private:
  void prepare(const Object& array, bool writes);

  Call& call_;
  bool changes_critical_copy_ = false;
};

}  // namespace cheri_jni::boundary
