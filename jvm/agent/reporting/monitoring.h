// Flight Recorder events and MXBeans. Monitoring.java makes them, and only if the application uses those tools.
#pragma once

#include <jni.h>

#include <atomic>
#include <cstdint>
#include <string>

#include "libcheri-jni/fault.h"
#include "libcheri-jni/policy/authority.h"

namespace cheri_jni::agent {

// Monitoring.java reads these in the same order.
struct Event {
  enum class Type : std::uint8_t { kFault, kDenial, kReset, kScan };

  Type type;
  std::string sandbox;
  std::string detail;
  std::int64_t numbers[3];
};

// When the JVM has started. Throws SetupError.
void prepare_monitoring(JNIEnv* env);

// From any thread, whatever it holds. The event waits for the next flush.
void post_event(Event event);
void post_fault(const std::string& sandbox, const Fault& fault);

inline std::atomic<bool> events_are_waiting;
void commit_events(JNIEnv* env) noexcept;

// On a Java thread that holds nothing of ours. A pending exception stays pending.
inline void flush_events(JNIEnv* env) {
  if (events_are_waiting.load(std::memory_order_relaxed)) [[unlikely]] {
    commit_events(env);
  }
}

// Gives the sandboxes of this name their MXBean, unless they have it.
void register_management_bean(JNIEnv* env, const std::string& sandbox);

// Passes everything on, and posts an event for each denial.
class ObservedAuthority final : public Authority {
 public:
  explicit ObservedAuthority(Authority& observed) : observed_(observed) {}

  [[nodiscard]] const Policy& policy() const override { return observed_.policy(); }
  [[nodiscard]] bool is_learning() const override { return observed_.is_learning(); }
  [[nodiscard]] bool learn_or_deny(const Request& request) override;
  [[nodiscard]] bool learn_or_deny_look(const std::string& path) override;
  [[nodiscard]] bool learn_or_deny_variable(const std::string& name) override {
    return observed_.learn_or_deny_variable(name);
  }

  // Gives `allowed`.
  [[nodiscard]] bool observe(const Request& request, bool allowed) const;

 private:
  Authority& observed_;
};

}  // namespace cheri_jni::agent
