// One sandbox: an instance, and the JNI context that holds its share of Java.
#pragma once

#include <jni.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>

#include "jvm/agent/calls.h"
#include "jvm/agent/entry_table.h"
#include "jvm/agent/fault_log.h"
#include "jvm/boundary/boundary.h"
#include "libcheri-jni/compartment.h"

namespace cheri_jni::agent {

class Sandbox;

// A loaded sandbox class. Its cells keep it alive.
struct Code {
  std::unique_ptr<SandboxClass> sandbox_class;
  std::unique_ptr<boundary::Library> library;
};

// A cell belongs to a seat or a pool until it is buried (graveyard.h). The instance and JNI context go when it is
// disposed of; what is left can be held, and dropped, on any thread.
class Cell final : public Owner, public std::enable_shared_from_this<Cell> {
 public:
  Cell(Sandbox& sandbox, std::shared_ptr<Code> code, Cell* predecessor);

  [[nodiscard]] Sandbox& sandbox() const { return sandbox_; }

  // For a thread that guards the cell.
  [[nodiscard]] const SandboxClass& sandbox_class() const { return *code_->sandbox_class; }
  [[nodiscard]] Instance& instance() const { return *instance_; }
  [[nodiscard]] boundary::JniContext& context() const { return *context_; }
  [[nodiscard]] EntryTable& entries() { return entries_; }
  [[nodiscard]] jint jni_version() const { return jni_version_; }

  // Counts the cell against the limit, and runs its constructors and JNI_OnLoad. Throws Fault or SetupError.
  void start(JNIEnv* env);

  // Whether new calls must go elsewhere. Those in progress may still finish.
  [[nodiscard]] bool is_closed() const { return closed_.load(std::memory_order_relaxed); }
  void close();

  // Java asked for a fresh instance.
  void reset();

  // The same, but the instance runs nothing more, and its calls throw `cause`.
  void terminate(const Fault& cause);

  // The instance has ended by a fault. A call is about to throw it. Closes the cell, and counts and logs the first.
  void fail(const Fault& fault);

  // A fault that no call has thrown is owed to the next one: nothing else tells Java that the library's state is gone.
  std::unique_ptr<Fault> take_unthrown_fault();

  // These end the instance, unless `call` has returned: a pooled cell may be in another call by now.
  void interrupt(const CallInProgress& call, const Fault& cause);
  void time_out(const CallInProgress& call);

  // For each call. Zero is no limit.
  [[nodiscard]] std::chrono::nanoseconds time_limit() const;

  // See normal_end.h. `announce_unloading` and `finish` are for a thread that has entered the cell, and throw Fault.
  void announce_unloading(JNIEnv* env);
  [[nodiscard]] bool owes_finish();
  [[nodiscard]] bool is_finishing() const { return stage_ == Stage::kFinishing; }
  void finish(JNIEnv* env);
  void cut_short(const Fault& cause);

  // Gives the library's non-daemon threads some time before the cell is finished.
  void allow_for_threads();
  [[nodiscard]] bool awaits_threads();

  // Makes an idle cell as good as new, or says that it cannot.
  bool recycle(JNIEnv* env);

  // With no call in progress. Says no while the cell owes its finish, or one of the sandbox's own threads is still in
  // Java.
  bool dispose();

  // These may be called at any time.
  void revoke();
  boundary::Leaks scan(JNIEnv* env);
  struct Measures {
    Usage usage;
    boundary::Holdings holdings;
  };
  Measures measure();

  // For the scanner, which forgets a cell that stays quiet. Every call leaves its cell active.
  enum class Activity : std::uint8_t { kForgotten, kQuiet, kActive };
  std::atomic<Activity> activity = Activity::kForgotten;

  void adopt_thread(const std::function<void(Host&)>& serve) override;
  void report(const Fault& fault) override;

 private:
  enum class Stage : std::uint8_t { kUnstarted, kRunning, kFinishing, kFinished };

  void leave_count();
  [[nodiscard]] bool has_work_at_end() const;                // Under `control_`.
  bool note_end(std::unique_ptr<Fault> unthrown = nullptr);  // Says whether this is the first word of it.
  void announce(const Fault& fault, FaultLog::Occasion occasion, bool was_open);
  bool close_if_open();

  Sandbox& sandbox_;
  std::atomic<bool> closed_ = false;
  std::atomic<bool> is_ending_ = false;
  std::atomic<Stage> stage_ = Stage::kUnstarted;
  std::atomic<std::chrono::steady_clock::time_point> threads_deadline_;
  EntryTable entries_;
  jint jni_version_ = 0;
  std::atomic<bool> counted_ = false;

  // Recycling and disposal take both, in this order. `use_` may be held while the JVM is called, `control_` never: a
  // runaway call can hold up the collector, and it takes `control_` to end that call.
  std::mutex use_;
  std::mutex control_;
  std::shared_ptr<Code> code_;
  std::unique_ptr<Instance> instance_;
  std::unique_ptr<boundary::JniContext> context_;

  std::mutex fault_mutex_;
  bool is_end_noted_ = false;
  std::unique_ptr<Fault> unthrown_fault_;

  static constexpr int kNoMoreThreads = 1 << 30;
  std::atomic<int> adopted_threads_ = 0;
};

}  // namespace cheri_jni::agent
