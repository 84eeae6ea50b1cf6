// The two things that can happen to a request that no grant covers.
#pragma once

#include <mutex>
#include <set>
#include <utility>

#include "libcheri-jni/policy/authority.h"
#include "libcheri-jni/policy/path_grants.h"
#include "libcheri-jni/policy/setting.h"
#include "libcheri-jni/support/log_budget.h"

namespace cheri_jni::policy {

class SandboxAuthority final : public Authority {
 public:
  // Denials show paths relative to `base`.
  SandboxAuthority(Policy policy, bool is_learning, std::string base, const BroadDirectories& broad)
      : policy_(std::move(policy)), is_learning_(is_learning), base_(std::move(base)), broad_(broad) {}

  [[nodiscard]] const Policy& policy() const override { return policy_; }
  [[nodiscard]] bool is_learning() const override { return is_learning_; }
  [[nodiscard]] bool learn_or_deny(const Request& request) override;
  [[nodiscard]] bool learn_or_deny_look(const std::string& path) override;
  [[nodiscard]] bool learn_or_deny_variable(const std::string& name) override;

  // What must be added to `granted` to allow all that was asked for.
  [[nodiscard]] Settings learned(const Policy& granted) const;

 private:
  // With the mutex held.
  bool is_new_denial(const Key& key, const std::string& target);
  void log_denial(const Key& key, const std::string& target, std::string_view advice) const;
  [[nodiscard]] std::string advice_for(const Request& request, const Key& key) const;
  [[nodiscard]] std::string advice_to_add(const Setting& grant) const;
  [[nodiscard]] std::string shown(const std::string& path) const;
  void learn_path(Paths& paths, const std::string& path);
  bool has_room_to_learn(const std::string& target);

  const Policy policy_;
  const bool is_learning_;
  const std::string base_;
  const BroadDirectories& broad_;

  mutable std::mutex mutex_;
  LogBudget denials_;
  std::set<std::pair<const Key*, std::string>> requests_;  // Those learned, except for paths.
  UsedPaths paths_;
  std::size_t learned_bytes_ = 0;
};

}  // namespace cheri_jni::policy
