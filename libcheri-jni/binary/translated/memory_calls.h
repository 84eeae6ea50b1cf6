// mmap and its relatives. The guest's runtime decides where things go, and these only keep it within its window.
#pragma once

#include <memory>

#include "libcheri-jni/binary/translated/guest_call.h"

namespace cheri_jni::binary::translated {

// The files that the host has given the guest's runtime, as cheri_jni_runtime_file. Each is open
// for just what the guest may do with it.
class RuntimeFiles {
 public:
  // Null if there is no such file.
  virtual std::shared_ptr<const int> runtime_file(GuestInteger<int> number) = 0;
  virtual void close_runtime_file(GuestInteger<int> number) = 0;

 protected:
  ~RuntimeFiles() = default;
};

// Both give nothing for any other call. The second is for what the runtime does with those files but map them.
std::optional<std::int64_t> serve_memory_call(const GuestCall& call, RuntimeFiles& files);
std::optional<std::int64_t> serve_runtime_file_call(const GuestCall& call, RuntimeFiles& files);

}  // namespace cheri_jni::binary::translated
