// One copy of a sandbox's state: the engine's Instance, and the JNI context that holds its share of Java.
#pragma once

#include <jni.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "jvm/agent/instance/entry_table.h"
#include "jvm/agent/instance/instance_status.h"
#include "jvm/agent/instance/sandbox_base.h"
#include "jvm/boundary/boundary.h"
#include "libcheri-jni/compartment.h"
#include "libcheri-jni/support/grace_period.h"

namespace cheri_jni::agent {

class SandboxInstance;
struct Successor;
using Instances = std::vector<std::shared_ptr<SandboxInstance>>;

// It belongs to a holder or a pool until it is retired. `dispose` frees its two parts; what is left can be held, and
// dropped, on any thread.
class SandboxInstance final : public Owner, public std::enable_shared_from_this<SandboxInstance> {
 public:
  // Runs none of the sandbox's code. Throws SetupError or Fault.
  static std::shared_ptr<SandboxInstance> create(SandboxBase& sandbox, SandboxInstance* predecessor);
  SandboxInstance(SandboxBase& sandbox, SandboxInstance* predecessor);  // For `create` alone.

  // Among those that have not been disposed of.
  static Instances all();
  static Instances all_of(const SandboxBase& sandbox);
  static std::shared_ptr<SandboxInstance> of(const SandboxBase& sandbox, const boundary::JniContext& context);

  [[nodiscard]] SandboxBase& sandbox() const { return sandbox_; }
  [[nodiscard]] InstanceStatus& status() { return status_; }
  [[nodiscard]] Place place() const { return reinterpret_cast<Place>(this); }

  // For a thread that has entered it: see call_records.h.
  [[nodiscard]] const SandboxClass& sandbox_class() const { return *code_->sandbox_class; }
  [[nodiscard]] Instance& engine() const { return *engine_; }
  [[nodiscard]] boundary::JniContext& context() const { return *context_; }
  [[nodiscard]] EntryTable& entries() { return entries_; }
  [[nodiscard]] jint jni_version() const { return jni_version_; }

  // Runs the library's constructors and JNI_OnLoad. Throws Fault or SetupError.
  void start(JNIEnv* env, InstanceLimit::Admission admission);

  // The same for a library that has joined the sandbox, unless this instance has it. Gives the JNI version that it asks
  // for. A library that refuses to load leaves the instance running.
  jint load(JNIEnv* env, const std::string& library);

  // Runs each library's JNI_OnUnload, the last one's first. Throws Fault.
  void unload(JNIEnv* env);

  // Resets it and stops its code, so that its calls throw `cause`. Does nothing if `call` is given and has ended: a
  // pooled instance may be in another call by now.
  void terminate(const Fault& cause, const Stay* call = nullptr);

  // The same for a call that is late, which is logged as `timeout`.
  void time_out(const Stay& call, const Fault& timeout);

  // Ends it for a fault that the host has found, whether or not a call is in progress.
  void fail(const Fault& fault);

  // Exit handlers run once, between `begin_finish` and `end_finish`, which keep the instance from being disposed of.
  // See lifecycle/normal_end.h.
  [[nodiscard]] bool owes_finish();
  [[nodiscard]] bool begin_finish();  // False if it owes none.
  void end_finish() { stage_ = Stage::kFinished; }
  [[nodiscard]] bool is_finishing() const { return stage_ == Stage::kFinishing; }
  void abandon_finish(const Fault& cause);  // Stops its code, unless it has finished.

  // Makes an idle instance as good as new, or says that it cannot.
  bool recycle(JNIEnv* env);

  // With no call in progress. Says no while it owes its finish, or one of the library's own threads is still in Java.
  bool dispose();

  // These may be called at any time.
  void revoke();
  boundary::Leaks scan(JNIEnv* env);
  struct Measures {
    Usage usage;
    boundary::Holdings holdings;
  };
  Measures measure();

  void adopt_thread(const std::function<void(Host&)>& serve) override;
  std::shared_ptr<binary::LastingRegion> lasting_region() override { return code_->region; }
  void report(const Fault& fault) override { status_.fail_between_calls(fault); }

  // For restart/, which sets these in a Global instance before it starts.
  std::shared_ptr<Successor> successor;  // Null in the first.
  std::shared_ptr<PointerMap> pointers;
  PointerMap first_pointers;  // The other way: to the values that Java first got.

  // For the scanner, which forgets an instance that stays quiet. Every call leaves its instance active.
  enum class Activity : std::uint8_t { kForgotten, kQuiet, kActive };
  std::atomic<Activity> activity = Activity::kForgotten;

  // Until then, its finish waits for the library's non-daemon threads.
  std::atomic<std::chrono::steady_clock::time_point> threads_deadline;

 private:
  enum class Stage : std::uint8_t { kUnstarted, kRunning, kFinishing, kFinished };

  [[nodiscard]] bool has_exit_work() const;  // Under `control_`.
  void end_and_announce(const Fault& thrown, const Fault& announced, const Stay* call);
  void release_admission();
  Usage measure_engine();  // Under `control_`. Charges the domain for the time since the last measurement.

  const std::shared_ptr<Domain> domain_;
  SandboxBase& sandbox_;
  InstanceStatus status_;
  std::atomic<Stage> stage_ = Stage::kUnstarted;
  std::atomic<bool> is_admitted_ = false;
  EntryTable entries_;
  jint jni_version_ = 0;

  std::mutex joined_mutex_;
  std::vector<std::pair<std::string, jint>> joined_;  // The libraries beyond the first, with their JNI versions.

  // Recycling and disposal take both, in this order. `use_` may be held while the JVM is called, `control_` never: a
  // runaway call can hold up the collector, and it takes `control_` to end that call.
  std::mutex use_;
  std::mutex control_;
  std::uint64_t charged_nanoseconds_ = 0;
  std::shared_ptr<Code> code_;
  std::unique_ptr<Instance> engine_;
  std::unique_ptr<boundary::JniContext> context_;

  // The library's own threads that are using `context_`. Recycling and disposal add the flag.
  static constexpr int kNoMoreThreads = 1 << 30;
  std::atomic<int> adopted_threads_ = 0;
};

}  // namespace cheri_jni::agent
