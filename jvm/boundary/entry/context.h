// One instance's side of the boundary.
#pragma once

#include <atomic>
#include <mutex>

#include "jvm/boundary/boundary.h"
#include "jvm/boundary/call/library.h"
#include "jvm/boundary/handles/quota.h"
#include "jvm/boundary/resources/resource_table.h"

namespace cheri_jni::boundary {

class CheckedContext final : public JniContext {
 public:
  CheckedContext(CheckedLibrary& shared, Instance& served)
      : library(shared), instance(served), quota(shared.policy.limits.references) {}
  CheckedContext(const CheckedContext&) = delete;
  ~CheckedContext() override;

  jint start(JNIEnv* env) override;
  void unload(JNIEnv* env) override;
  void finish(JNIEnv* env) override;
  abi::Result call(const NativeMethod& method, EntryPoint function, const abi::Arguments& arguments) override;
  Host* open_fast_path(JNIEnv* env, FastCall& fast_path) override;  // These two are in fast_call.cc.
  abi::Result finish_fast_call(abi::Result result, bool (*leave)(), bool& stays_open) override;
  void adopt_thread(const std::function<void(Host&)>& serve) override;
  void revoke(const std::function<void()>& close_fast_paths) override;
  void clear(JNIEnv* env) override;
  Leaks scan(JNIEnv* env) override;
  [[nodiscard]] Holdings holdings() const override;

  // The class by whose loader FindClass goes outside native methods, or null.
  LocalReference home(JNIEnv* env);

  // Made at first need: many instances never hold anything, and there may be a hundred thousand.
  ResourceTable& table();
  [[nodiscard]] ResourceTable* table_if_any() const { return table_.load(); }
  [[nodiscard]] bool has_kept_arrays() const {
    const ResourceTable* held = table_if_any();
    return held != nullptr && held->kept_arrays.size() != 0;
  }

  CheckedLibrary& library;
  Instance& instance;
  Quota quota;
  std::atomic<std::uint32_t> non_daemon_threads = 0;

 private:
  [[noreturn]] void end_and_rethrow();
  abi::Result call_hook(JNIEnv* env, EntryPoint hook);

  void note_starter(JNIEnv* env);
  void wait_for_arrays(std::uint64_t ended_epoch);

  std::mutex revoking_;
  Symbols symbols_{};
  GlobalReference starter_;  // Weak. The class whose call started the instance, if that matters.
  std::atomic<ResourceTable*> table_ = nullptr;
};

}  // namespace cheri_jni::boundary
