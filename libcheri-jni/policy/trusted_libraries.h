// Which libraries may be loaded into the JVM itself, where no sandbox confines them.
#pragma once

#include <set>

#include "libcheri-jni/policy/setting.h"

namespace cheri_jni::policy {

// Not thread-safe.
class TrustedLibraries {
 public:
  TrustedLibraries() = default;
  TrustedLibraries(const Settings& settings, bool is_learning);

  // Logs a refusal once, or under learn= records the library and says yes.
  [[nodiscard]] bool admit(const std::string& path, const std::vector<std::string>& packed_names);

  [[nodiscard]] bool is_enforced() const { return is_enforced_; }

  [[nodiscard]] Settings learned() const;

 private:
  [[nodiscard]] bool lists(const std::string& path, const std::vector<std::string>& packed_names) const;

  bool is_enforced_ = false;
  bool is_learning_ = false;
  std::vector<std::string> patterns_;
  std::set<std::string> missing_;  // A pattern for each library that none matched.
};

}  // namespace cheri_jni::policy
