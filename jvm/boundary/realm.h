// One instance's side of the boundary.
#pragma once

#include <atomic>
#include <mutex>

#include "jvm/boundary/boundary.h"
#include "jvm/boundary/ledger.h"
#include "jvm/boundary/library.h"
#include "jvm/boundary/quota.h"

namespace cheri_jni::boundary {

class CheckedRealm final : public Realm {
 public:
  CheckedRealm(CheckedLibrary& shared, Instance& served)
      : library(shared), instance(served), quota(shared.policy.limits.references) {}
  CheckedRealm(const CheckedRealm&) = delete;
  ~CheckedRealm() override { delete ledger_.load(); }

  jint start(JNIEnv* env) override;
  void unload(JNIEnv* env) override;
  abi::Result call(const NativeMethod& method, EntryPoint function, const abi::Arguments& arguments) override;
  void adopt_thread(const std::function<void(Host&)>& serve) override;
  void revoke(JNIEnv* env) override;
  void clear(JNIEnv* env) override;
  Leaks scan(JNIEnv* env) override;
  [[nodiscard]] Holdings holdings() const override;

  // Made at first need: many instances never hold anything, and there may be a hundred thousand.
  Ledger& ledger();
  [[nodiscard]] Ledger* ledger_if_any() const { return ledger_.load(); }

  CheckedLibrary& library;
  Instance& instance;
  Quota quota;

 private:
  [[noreturn]] void end_and_rethrow();
  abi::Result call_hook(JNIEnv* env, EntryPoint hook);

  void wait_for_arrays(std::uint64_t ended_epoch);

  std::mutex revoking_;
  Symbols symbols_{};
  std::atomic<Ledger*> ledger_ = nullptr;
};

}  // namespace cheri_jni::boundary
