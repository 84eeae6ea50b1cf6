// The ways into one instance: its native methods, its hooks and its own threads. And the ways to take back what it
// holds.
#pragma once

#include <mutex>

#include "jvm/boundary/boundary.h"
#include "jvm/boundary/call/state.h"

namespace cheri_jni::boundary {

class CheckedContext final : public JniContext {
 public:
  CheckedContext(LibraryState& library, Instance& instance) : state_(library, instance, *this) {}
  CheckedContext(const CheckedContext&) = delete;
  ~CheckedContext() override;

  jint start(JNIEnv* env) override;
  jint load(JNIEnv* env, const std::string& library) override;
  void unload(JNIEnv* env, const std::string& library) override;
  void finish(JNIEnv* env) override;
  abi::Result call(const NativeMethod& method, EntryPoint function, const abi::Arguments& arguments) override;
  Host* open_fast_path(JNIEnv* env, FastCall& fast_path) override;  // These two are in fast_call.cc.
  abi::Result finish_fast_call(abi::Result result, bool (*leave)(), bool& stays_open) override;
  void adopt_thread(const std::function<void(Host&)>& serve) override;
  void revoke(const std::function<void()>& close_fast_paths) override;
  void clear(JNIEnv* env) override;
  Leaks scan(JNIEnv* env) override;
  [[nodiscard]] Holdings holdings() const override;

 private:
  [[noreturn]] void end_and_rethrow();
  abi::Result call_hook(JNIEnv* env, EntryPoint hook);
  void wait_for_arrays(std::uint64_t ended_epoch);
  void disown_monitors();

  ContextState state_;
  std::mutex revoking_;
  Symbols symbols_{};
};

}  // namespace cheri_jni::boundary
