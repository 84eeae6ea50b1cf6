// One instance's process, as far as its life and death go.
#pragma once

#include <cstdint>
#include <memory>
#include <variant>

#include "libcheri-jni/binary/process/fork_server.h"

namespace cheri_jni::binary::process {

// The JVM never signals the process itself. The fork server does, which alone knows that the ID is still the right one.
class Child {
 public:
  // Returns once the process is confined and supervised. It has run no library code yet. Throws SetupError.
  Child(ForkServer& server, Confinement& confinement, Approver& approver, const cheri_jni_fork_request& order,
        Descriptor memory, int library);
  ~Child();

  // Of its shared file.
  [[nodiscard]] std::uint64_t bytes_in_use() const;

  // From any thread. Does not wait.
  void command(cheri_jni_command command) const;

  // Waits for a hostile word on the bell, or for the fork server's news of the death. For one thread.
  std::variant<std::uint32_t, cheri_jni_status> await_event();

  // After the death: waits for the supervisor's threads, and removes the temporary directory.
  void dismiss_supervisor() { supervisor_.reset(); }

 private:
  Descriptor socket_;
  Descriptor events_;
  std::string memory_path_;  // Through the fork server's descriptor, so that the JVM need not keep one.
  std::unique_ptr<Supervisor> supervisor_;
};

}  // namespace cheri_jni::binary::process
