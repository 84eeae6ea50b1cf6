// The way in to capability sandboxes.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "libcheri-jni/compartment.h"
#include "libcheri-jni/policy/authority.h"

namespace cheri_jni::capability {

// Loads a .sandbox file, or throws SetupError. `authority` outlives the class.
std::unique_ptr<SandboxClass> load(const std::string& path, Authority& authority);

// For a thread whose signal mask may have been replaced since it last called a sandbox. With the runtime's signals
// blocked, nothing could stop its calls. The JVM replaces the mask of a thread that detaches from it.
void unblock_signals();

// Copies `bytes` into a block as if from malloc, which may hold pointers as a loan may not. `guest` is a capability
// sandbox's.
Word copy_to_heap(Guest& guest, std::span<const std::byte> bytes);

// What a call throws if it runs C's `exit`.
class Exit : public Fault {
 public:
  explicit Exit(int status) : Fault(Reason::kExit, "called exit(" + std::to_string(status) + ")"), status_(status) {}

  [[nodiscard]] int status() const { return status_; }

 private:
  int status_;
};

}  // namespace cheri_jni::capability
