// One instance's process, as far as its life and death go.
#pragma once

#include <cstdint>
#include <memory>
#include <variant>

#include "libcheri-jni/process/warden.h"

namespace cheri_jni::process {

// The JVM never signals the process itself. The warden does, which alone knows that the ID is still the right one.
class Child {
 public:
  // Returns once the process is confined and supervised. It has run no library code yet. Throws SetupError.
  Child(Warden& warden, Confinement& confinement, Approver& approver, const cheri_jni_order& order, Descriptor memory,
        int library);
  ~Child();

  // Of its shared file.
  [[nodiscard]] std::uint64_t bytes_in_use() const;

  // From any thread. Does not wait.
  void command(cheri_jni_command command) const;

  // Waits for a hostile word on the bell, or for the warden's news of the death. For one thread.
  std::variant<std::uint32_t, cheri_jni_news> await_event();

  // After the death: waits for the supervisor's threads, and removes the temporary directory.
  void dismiss_supervisor() { supervisor_.reset(); }

 private:
  Descriptor socket_;
  Descriptor bell_;
  std::string memory_path_;  // Through the warden's descriptor, so that the JVM need not keep one.
  std::unique_ptr<Supervisor> supervisor_;
};

}  // namespace cheri_jni::process
