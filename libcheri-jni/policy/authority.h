// One sandbox class's policy, and what happens when it asks for more.
#pragma once

#include "libcheri-jni/policy/policy.h"
#include "libcheri-jni/policy/request.h"

namespace cheri_jni {

// Thread-safe.
class Authority {
 public:
  virtual ~Authority() = default;

  [[nodiscard]] virtual const Policy& policy() const = 0;
  [[nodiscard]] virtual bool is_learning() const = 0;

  // For a request that a grant could allow, and none does. Normally logs the denial once, with the line that would
  // allow it, and says no. Under learn= it records the request and says yes.
  [[nodiscard]] virtual bool learn_or_deny(const Request& request) = 0;

  // The same, for the metadata of a path. The ancestors of a granted path need no grant for that.
  [[nodiscard]] virtual bool learn_or_deny_look(const std::string& path) {
    return learn_or_deny({Request::Kind::kReadPath, path});
  }

  // The same, for a variable that the JVM has and the sandbox was not given.
  [[nodiscard]] virtual bool learn_or_deny_variable(const std::string& /*name*/) { return false; }
};

}  // namespace cheri_jni
