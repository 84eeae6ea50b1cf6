// What a call shares with the other calls of its sandbox class, and of its instance. Both are thread-safe.
#pragma once

#include <atomic>
#include <optional>

#include "jvm/boundary/access/access_control.h"
#include "jvm/boundary/access/name_budget.h"
#include "jvm/boundary/boundary.h"
#include "jvm/boundary/call/jni_log.h"
#include "jvm/boundary/handles/members.h"
#include "jvm/boundary/resources/resource_table.h"
#include "libcheri-jni/support/once.h"

namespace cheri_jni::boundary {

// The sandbox's JNIEnv and JavaVM, and its JNI_OnLoad.
struct Symbols {
  Word environment;
  Word machine;
  std::optional<EntryPoint> on_load;
};

class LibraryState {
 public:
  LibraryState(const SandboxClass& code, Authority& authority, Delegate& agent)
      : policy(authority.policy()),
        delegate(agent),
        access(code, authority, agent),
        names(code),
        log(policy),
        code_(code) {}

  // For an instance that has been started. Throws Fault or SetupError.
  Symbols symbols_of(Instance& instance);

  const Policy& policy;
  Delegate& delegate;
  Members members;
  AccessControl access;
  NameBudget names;
  JniLog log;

 private:
  const SandboxClass& code_;
  Once has_stable_symbols_;
  Symbols stable_symbols_{};
};

class ContextState : public InstanceResources {
 public:
  ContextState(LibraryState& shared, Instance& served, JniContext& known_to_agent)
      : InstanceResources(served, shared.policy.limits.references), library(shared), interface(known_to_agent) {}

  // Outside native methods, FindClass goes by the loader of the class whose call started the instance. The second gives
  // that class, or another owner class, or null.
  void note_starter(JNIEnv* env);
  LocalReference starter(JNIEnv* env);

  LibraryState& library;
  JniContext& interface;
  std::atomic<std::uint32_t> non_daemon_threads = 0;

 private:
  GlobalReference starter_;  // Weak. Set only where the owner classes have different loaders.
};

}  // namespace cheri_jni::boundary
