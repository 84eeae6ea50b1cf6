// What a process sandbox may ask of the operating system: the JVM's half. enter.h is the sandbox's.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "libcheri-jni/binary/process/confinement/enter.h"
#include "libcheri-jni/binary/process/confinement/kernel_support.h"
#include "libcheri-jni/policy/authority.h"
#include "libcheri-jni/support/descriptor.h"

namespace cheri_jni {

// The application's say on requests that the policy allows, as in Host. Called on the supervisor's threads, several at
// once, while the sandbox's thread waits in its system call.
class Approver {
 public:
  virtual ~Approver() = default;

  [[nodiscard]] virtual bool wants_requests() = 0;
  [[nodiscard]] virtual bool permits(pid_t sandbox_thread, const Request& request) = 0;
};

// Answers one process's path and network calls, on threads of its own that sleep in between. Destroy it once the
// process is killed: that waits for those threads, and deletes the process's temporary directory.
class Supervisor {
 public:
  virtual ~Supervisor() = default;
};

// One for each sandbox class. Thread-safe, and outlives its supervisors.
class Confinement {
 public:
  // Throws SetupError, with the cause, if this kernel cannot confine a process.
  static std::unique_ptr<Confinement> create(Authority& authority,
                                             const confinement::Machine& machine = confinement::Machine::inspect());

  virtual ~Confinement() = default;

  // Makes the absolute `path` name the open `file` in the sandbox, even once it is deleted, and lets the sandbox read
  // the shared libraries that it depends on. `file` must stay open while there is a supervisor.
  virtual void add_library(const std::string& path, int file) = 0;

  // The whole environment to start the fork server with, as NAME=VALUE.
  [[nodiscard]] virtual std::vector<std::string> environment() const = 0;

  // For the next instance. Throws SetupError.
  [[nodiscard]] virtual cheri_jni_confinement_plan plan() const = 0;

  // `process` descends from this one, has not been reaped, and got `listener` from cheri_jni_confine. `approver`
  // outlives the result. Throws SetupError.
  virtual std::unique_ptr<Supervisor> supervise(pid_t process, Descriptor listener, Approver& approver) = 0;
};

}  // namespace cheri_jni
