// What all JNI contexts of one sandbox class share.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>

#include "jvm/boundary/access/access_control.h"
#include "jvm/boundary/access/name_budget.h"
#include "jvm/boundary/boundary.h"
#include "jvm/boundary/handles/members.h"
#include "libcheri-jni/support/log_budget.h"

namespace cheri_jni::boundary {

// Uses of JNI that break its rules, that real libraries rely on, and that do no harm here.
enum class ToleratedUse : std::uint8_t {
  kUncheckedException,
  kCallWhilePending,
  kCallWhileCritical,
  kLongCritical,
  kCriticalAtReturn,
  kUnplannedLocals,
  kNonBoolean,
  kUnmatchedPop,
  kFinalWrite,
  kWrongType,
  kWrongClass,
  kEndedLocalDeleted,
};

struct Symbols {
  Word environment;
  Word machine;
  std::optional<EntryPoint> on_load;
};

class CheckedLibrary final : public Library {
 public:
  CheckedLibrary(const SandboxClass& code, Authority& authority, Delegate& agent);
  CheckedLibrary(const CheckedLibrary&) = delete;
  ~CheckedLibrary() override;

  static void for_each(const std::function<void(CheckedLibrary&)>& action);

  void add_owner_class(JNIEnv* env, jclass home) override;
  void require_may_bind(JNIEnv* env, jclass declaring) override;
  std::unique_ptr<JniContext> create_context(Instance& instance) override;

  // For an instance that has been started. Throws Fault or SetupError.
  Symbols symbols_of(Instance& instance);

  // Logs each kind once, if the policy asks.
  void note(ToleratedUse use);

  // Says why the sandbox did not get what plain JNI gives. Logs each text once, so it must be one of few.
  void explain(std::string_view what_it_did);

  const Policy& policy;
  Delegate& delegate;
  Members members;
  AccessControl access;
  NameBudget names;

 private:
  const SandboxClass& code_;
  std::once_flag has_stable_symbols_;
  Symbols stable_symbols_{};
  std::atomic<std::uint32_t> noted_ = 0;
  LogBudget explained_;
};

}  // namespace cheri_jni::boundary
