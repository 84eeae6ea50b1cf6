// A sandbox as Java knows it: a name, with instances in every scope.
#pragma once

#include <jni.h>

#include <memory>
#include <string>
#include <vector>

#include "jvm/agent/instance/sandbox_base.h"
#include "jvm/agent/lifecycle/instance_holder.h"
#include "jvm/agent/lifecycle/instance_pool.h"
#include "jvm/agent/restart/restarts.h"

namespace cheri_jni::agent {

// Thread-safe. Its instances in Object scope are in object_scope.h.
struct Sandbox final : SandboxBase {
  Sandbox(Domain& owner, Authority& configured, Origin source, std::size_t number);

  // As in Sandboxes.java.
  void reset(JNIEnv* env);
  void revoke();
  void terminate(JNIEnv* env);
  void add_figures_to(Figures& figures) const;

  // Runs JNI_OnUnload, and ends the Global instance normally. More often does no harm.
  void unload(JNIEnv* env);

  // Once its domain has ended: stops and frees every instance, for good.
  void end(JNIEnv* env);

  // The Java API also knows a group by the names that its libraries would have had on their own.
  void add_alias(const std::string& alias);
  [[nodiscard]] bool answers_to(const std::string& wanted) const;

  InstanceHolder global{*this};
  Restarts restarts{*this};  // Of the Global instance.
  InstancePool pool{*this};

  bool has_management_bean = false;  // The scanner's own.

 private:
  const std::uint64_t calls_of_predecessors_;  // Those that had its index.
  std::vector<std::string> aliases_;           // Under the lock on all sandboxes.
};

// The one sandbox that all annotations with this policy's name share, in whichever of the domain's class loaders.
Sandbox& annotated_sandbox(Domain& domain, Authority& authority);

// A sandbox for one load of a library, and for those that join it.
// Several may have the same name, and so the same policy.
Sandbox& new_library_sandbox(Domain& domain, Authority& authority);

using Sandboxes = std::vector<std::shared_ptr<Sandbox>>;
Sandboxes all_sandboxes();  // Oldest first.

}  // namespace cheri_jni::agent
