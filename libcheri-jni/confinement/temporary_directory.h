// A private directory that is deleted with all that it holds.
#pragma once

#include <string>

#include "libcheri-jni/support/descriptor.h"

namespace cheri_jni::confinement {

// The constructors throw SetupError.
class TemporaryDirectory {
 public:
  // With a fresh name, in $TMPDIR or /tmp.
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory& parent, const std::string& name);
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  // Absolute, with no link in it.
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
  Descriptor locked_;  // Only in a parent.
};

}  // namespace cheri_jni::confinement
