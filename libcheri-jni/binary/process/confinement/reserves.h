// What process sandboxes must leave to the JVM, of the things that the kernel counts for them all together.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace cheri_jni::confinement {

// The kernel counts descriptors in transit over sockets by user, and refuses a sender whose own limit on open files
// the sum has passed. Each new instance sends one, so a process gets a lower limit before it has a socket that could
// carry any. Throws CallError.
void leave_descriptor_reserve(pid_t process);

// The limits on threads of the JVM's control group and those above it, which RLIMIT_NPROC does not reflect.
class ThreadBudget {
 public:
  // `membership` is a file in the form of /proc/self/cgroup, and `mount` is where control groups are.
  ThreadBudget(const std::string& membership, const std::string& mount);

  // False once only an eighth of any limit is left.
  [[nodiscard]] bool has_room() const;

 private:
  std::vector<std::string> groups_;  // The directories that have a pids.max.
};

}  // namespace cheri_jni::confinement
