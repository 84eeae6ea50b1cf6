// The checked JNI boundary, as the agent sees it. It is the same for both kinds of sandbox.
#pragma once

#include <jni.h>
#include <jvmti.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "jvm/boundary/fast_call.h"
#include "libcheri-jni/compartment.h"
#include "libcheri-jni/policy/authority.h"

namespace cheri_jni::boundary {

// From Agent_OnLoad. Throws SetupError.
void on_agent_load(JavaVM* vm);

// From every NativeMethodBind event, in any phase: gives the address to bind. The boundary wraps the JDK's functions
// that allocate, free and unmap direct memory.
void* on_native_bind(JNIEnv* env, jmethodID method, void* address);

// Before the first Library, on a Java thread that holds no lock of ours. More often does no harm. Throws SetupError.
void prepare(JNIEnv* env);

// A native method's declaration.
class NativeMethod {
 public:
  // Runs no Java code and loads no class, so that a ClassPrepare event may call it. Needs no `prepare`, and does not
  // keep the method's class alive.
  static std::unique_ptr<NativeMethod> describe(JNIEnv* env, jmethodID method);

  virtual ~NativeMethod() = default;

  // Of its C function, as in abi/arguments.h.
  [[nodiscard]] virtual const std::string& signature() const = 0;

  // Nothing if some argument is on the stack. Otherwise, bit N says that integer register N carries a reference, except
  // that the JNIEnv's bit says so of the result, and the receiver's is clear.
  [[nodiscard]] virtual std::optional<std::uint8_t> reference_registers() const = 0;
};

class JniContext;

// What the boundary needs from the agent, for one sandbox class.
class Delegate {
 public:
  virtual ~Delegate() = default;

  // RegisterNatives and UnregisterNatives, once the boundary has checked that the sandbox may bind these methods.
  // They throw Fault if a method belongs to another sandbox.
  virtual void register_native(JNIEnv* env, JniContext& context, jmethodID method,
                               std::optional<EntryPoint> function) = 0;
  virtual void unregister_natives(JNIEnv* env, JniContext& context, jclass declaring) = 0;

  // Whether the class's jar uses raw addresses that are not checked against this sandbox's memory. May run Java code.
  [[nodiscard]] virtual bool has_unchecked_addresses(JNIEnv* env, jclass type) = 0;

  // As in Host. The boundary calls `permits` with no exception pending and no array held.
  [[nodiscard]] virtual bool wants_requests(JNIEnv* env) = 0;
  [[nodiscard]] virtual bool permits(JNIEnv* env, const Request& request) = 0;
};

struct Holdings {
  std::uint64_t references = 0;          // Global and weak global.
  std::uint64_t buffers = 0;             // Arrays, strings and direct buffers on loan.
  std::uint64_t exports = 0;             // Direct buffers over the sandbox's memory that Java has not yet collected.
  std::uint64_t non_daemon_threads = 0;  // The sandbox's own, attached to the JVM.
};

struct Leaks {
  std::uint64_t buffers = 0;     // Let go by this scan.
  std::uint64_t references = 0;  // Found by this scan for the first time; deleted if the policy sweeps them.
};

// All that one instance holds of Java. Thread-safe. Wherever these throw Fault, the instance has ended, the call's
// monitors, frames and arrays are released, and a Java exception that was pending is still pending.
class JniContext {
 public:
  // With no call in progress, on a thread attached to the JVM. Releases everything, and ends the instance's loans.
  virtual ~JniContext() = default;

  // Runs the instance's constructors and its JNI_OnLoad, if any. May leave a Java exception pending. Gives the JNI
  // version that the library asks for. Once, and once more after each `clear` and Instance::recycle.
  virtual jint start(JNIEnv* env) = 0;

  // The same for one more library, as in Instance::load.
  virtual jint load(JNIEnv* env, const std::string& library) = 0;

  // Runs JNI_OnUnload, if there is one. `library` is empty for the first.
  virtual void unload(JNIEnv* env, const std::string& library) = 0;

  // As in Instance. May leave a Java exception pending.
  virtual void finish(JNIEnv* env) = 0;

  // `arguments` are as the JVM passed them, JNIEnv first; `stack_words` is not set. Gives what the JVM expects back.
  virtual abi::Result call(const NativeMethod& method, EntryPoint function, const abi::Arguments& arguments) = 0;

  // Gives the host for this thread's calls on the fast path, or null if it must go by `call`. The fast path is good
  // until the thread's next call of any other kind, or until a revocation.
  virtual Host* open_fast_path(JNIEnv* env, FastCall& fast_path) = 0;

  // What `call` does once the sandbox has returned, starting with `leave`, which may throw Fault. A call that gives no
  // reference and never left the sandbox needs none of it. `stays_open` is set only if both sides agree.
  virtual abi::Result finish_fast_call(abi::Result result, bool (*leave)(), bool& stays_open) = 0;

  // For Owner::adopt_thread. The thread attaches to the JVM when the sandbox asks, and is detached by the end.
  virtual void adopt_thread(const std::function<void(Host&)>& serve) = 0;

  // Ends every reference and loan, those of calls in progress too. The instance keeps its own state. Fast paths go
  // on making references that have ended until `close_fast_paths`, which is called as soon as it can be.
  virtual void revoke(const std::function<void()>& close_fast_paths) = 0;

  // With no call in progress: makes this a new JNI context for the same instance. Cheap when nothing is held.
  virtual void clear(JNIEnv* env) = 0;

  // Scans the instance, and lets go of what it no longer mentions. Calls may be in progress on other threads.
  virtual Leaks scan(JNIEnv* env) = 0;

  [[nodiscard]] virtual Holdings holdings() const = 0;
};

// What all instances of one sandbox class share: which members they may use. Thread-safe.
class Library {
 public:
  // The arguments outlive the library, and the library outlives its JNI contexts.
  static std::unique_ptr<Library> create(const SandboxClass& code, Authority& authority, Delegate& delegate);

  virtual ~Library() = default;

  // `owner` declares this sandbox's natives, or loaded its library: its jar or class folder is the sandbox's own. May
  // run Java code. Does not keep the class alive.
  virtual void add_owner_class(JNIEnv* env, jclass owner) = 0;

  // The same, before a native method of `declaring` is served by a symbol that the library exports. Throws Fault if the
  // policy is strict and the class is neither of the library's own jar nor granted.
  virtual void add_exporting_class(JNIEnv* env, jclass declaring) = 0;

  // `instance` outlives the JNI context.
  virtual std::unique_ptr<JniContext> create_context(Instance& instance) = 0;
};

// Unlocks the monitors that this thread holds for instances that have ended. An exception may be pending.
void exit_orphaned_monitors(JNIEnv* env) noexcept;

// About once a second, from the scanner's thread: frees what had to outlive its JNI context, such as memory under a
// direct buffer that Java has since collected.
void collect_orphans(JNIEnv* env);

}  // namespace cheri_jni::boundary
