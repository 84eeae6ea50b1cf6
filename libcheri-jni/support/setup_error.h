// Failures that are no sandbox's doing. See fault.h for those that are.
#pragma once

#include <stdexcept>

namespace cheri_jni {

// A file, an option or the machine is not usable. No sandbox did anything wrong.
class SetupError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The process is out of descriptors, threads, memory or addresses, some of which other sandboxes may give back.
class ResourceShortage : public SetupError {
 public:
  using SetupError::SetupError;
};

}  // namespace cheri_jni
