// Keeps a loan equal to memory of the JVM that the sandbox cannot be given: its pages hold other things too.
#pragma once

#include <functional>
#include <memory>

#include "libcheri-jni/process/loan.h"

namespace cheri_jni::process {

// A third, private copy records what both sides last agreed on. Only bytes that differ from it are carried across, so
// threads on the two sides can write different parts of one buffer. One thread uses it at a time. Throws Fault.
class Mirror {
 public:
  // `keep_alive` keeps the original's addresses mapped.
  Mirror(std::shared_ptr<Loan> loan, std::byte* original, std::shared_ptr<void> keep_alive);

  void carry_to_sandbox();
  void carry_to_jvm();

 private:
  void touch_original(const std::function<void()>& access) const;

  const std::shared_ptr<Loan> loan_;
  const std::span<std::byte> original_;
  const std::shared_ptr<void> keep_alive_;
  const std::unique_ptr<std::byte[]> agreed_;
};

}  // namespace cheri_jni::process
