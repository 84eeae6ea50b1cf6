// One sandbox: an instance, and the realm that holds its share of Java.
#pragma once

#include <jni.h>

#include <atomic>
#include <memory>
#include <mutex>

#include "jvm/agent/calls.h"
#include "jvm/agent/entry_table.h"
#include "jvm/boundary/boundary.h"
#include "libcheri-jni/compartment.h"

namespace cheri_jni::agent {

class Sandbox;

// A loaded sandbox class. Its cells keep it alive.
struct Code {
  std::unique_ptr<SandboxClass> sandbox_class;
  std::unique_ptr<boundary::Library> library;
};

// A cell belongs to a seat or a pool until it is buried (graveyard.h). The instance and realm go when it is disposed
// of; what is left can be held, and dropped, on any thread.
class Cell final : public Owner, public std::enable_shared_from_this<Cell> {
 public:
  Cell(Sandbox& sandbox, std::shared_ptr<Code> code, Cell* predecessor);

  [[nodiscard]] Sandbox& sandbox() const { return sandbox_; }

  // For a thread that guards the cell.
  [[nodiscard]] const SandboxClass& sandbox_class() const { return *code_->sandbox_class; }
  [[nodiscard]] Instance& instance() const { return *instance_; }
  [[nodiscard]] boundary::Realm& realm() const { return *realm_; }
  [[nodiscard]] EntryTable& entries() { return entries_; }
  [[nodiscard]] jint jni_version() const { return jni_version_; }

  // Counts the cell against the limit, and runs its constructors and JNI_OnLoad. Throws Fault or SetupError.
  void start(JNIEnv* env);

  // Whether new calls must go elsewhere. Those in progress may still finish.
  [[nodiscard]] bool is_closed() const { return closed_.load(std::memory_order_relaxed); }
  enum class Loss : std::uint8_t { kNone, kReset, kFault };
  void close(Loss loss);
  static Loss loss_from_current_exception();  // A sandbox that could not be set up had no state to lose.

  // Ends the instance, unless `call` has returned: a pooled cell may be in another call by now.
  void interrupt(const CallInProgress& call, const Fault& cause, Loss loss);

  // Makes an idle cell as good as new, or says that it cannot.
  bool recycle(JNIEnv* env);

  // With no call in progress. Says no while one of the sandbox's own threads is still in Java.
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
  void leave_count();

  Sandbox& sandbox_;
  std::atomic<bool> closed_ = false;
  EntryTable entries_;
  jint jni_version_ = 0;
  std::atomic<bool> counted_ = false;

  // Recycling and disposal take both, in this order. `use_` may be held while the JVM is called, `control_` never: a
  // runaway call can hold up the collector, and it takes `control_` to end that call.
  std::mutex use_;
  std::mutex control_;
  std::shared_ptr<Code> code_;
  std::unique_ptr<Instance> instance_;
  std::unique_ptr<boundary::Realm> realm_;

  static constexpr int kNoMoreThreads = 1 << 30;
  std::atomic<int> adopted_threads_ = 0;
};

}  // namespace cheri_jni::agent
