// What sandboxes must leave to the JVM of the threads that the kernel counts for them all together.
#pragma once

#include <string>
#include <vector>

#include "libcheri-jni/support/control_groups.h"

namespace cheri_jni::binary {

// The limits on threads of the JVM's control group and those above it, which RLIMIT_NPROC does not reflect.
class ThreadBudget {
 public:
  // The arguments are those of ControlGroups.
  ThreadBudget(const std::string& membership, const std::string& mount)
      : groups_(ControlGroups{membership, mount}.having("pids", "pids.max")) {}

  // False once only an eighth of any limit is left.
  [[nodiscard]] bool has_room() const;

 private:
  std::vector<std::string> groups_;  // The directories that have a pids.max.
};

}  // namespace cheri_jni::binary
