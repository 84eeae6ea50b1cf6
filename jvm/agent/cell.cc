#include "jvm/agent/cell.h"

#include <utility>

#include "jvm/agent/exceptions.h"
#include "jvm/agent/normal_end.h"
#include "jvm/agent/sandbox.h"
#include "jvm/agent/watchdog.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {

Cell::Cell(Sandbox& sandbox, std::shared_ptr<Code> code, Cell* predecessor)
    : sandbox_(sandbox),
      code_(std::move(code)),
      instance_(code_->sandbox_class->instantiate(*this, predecessor == nullptr ? nullptr : &predecessor->instance())),
      context_(code_->library->create_context(*instance_)) {}

void Cell::start(JNIEnv* env) {
  sandbox_.admit_instance(env);
  counted_ = true;
  jni_version_ = context_->start(env);
  stage_.store(Stage::kRunning, std::memory_order_release);
  if (env->ExceptionCheck()) {
    throw SetupError("JNI_OnLoad threw an exception");
  }
  if (jni_version_ < JNI_VERSION_1_1 || jni_version_ > env->GetVersion()) {
    throw SetupError(text("JNI_OnLoad returned ", jni_version_, ", which is not a JNI version of this JVM"));
  }
}

bool Cell::close_if_open() {
  const bool was_open = !closed_.exchange(true);
  sandbox_.close_fast_paths();
  return was_open;
}

void Cell::close() { close_if_open(); }

void Cell::reset() {
  if (close_if_open()) {
    sandbox_.count_loss(false);
  }
}

void Cell::terminate(const Fault& cause) {
  const std::lock_guard lock(control_);
  if (instance_ != nullptr) {
    note_end();
    reset();
    instance_->terminate(cause);
  }
}

bool Cell::note_end(std::unique_ptr<Fault> unthrown) {
  const std::lock_guard lock(fault_mutex_);
  if (std::exchange(is_end_noted_, true)) {
    return false;
  }
  unthrown_fault_ = std::move(unthrown);
  return true;
}

void Cell::announce(const Fault& fault, FaultLog::Occasion occasion, bool was_open) {
  if (was_open) {
    sandbox_.count_loss(true);
  }
  sandbox_.fault_log().write(is_ending_ ? FaultLog::Occasion::kNormalEnd : occasion, fault);
}

void Cell::fail(const Fault& fault) {
  const bool is_first = note_end();
  take_unthrown_fault();
  if (is_first) {
    announce(fault, FaultLog::Occasion::kInCall, close_if_open());
  }
  close();
}

void Cell::report(const Fault& fault) {
  auto owed = std::make_unique<Fault>(fault.reason(), text("failed between calls, and lost its state: ", fault.what()));
  owed->set_frames(fault.frames());
  if (note_end(std::move(owed))) {
    post_fault(sandbox_.name(), fault);
    announce(fault, FaultLog::Occasion::kBetweenCalls, close_if_open());
  }
}

std::unique_ptr<Fault> Cell::take_unthrown_fault() {
  const std::lock_guard lock(fault_mutex_);
  return std::move(unthrown_fault_);
}

void Cell::interrupt(const CallInProgress& call, const Fault& cause) {
  const std::lock_guard lock(control_);
  if (instance_ != nullptr && !call.has_returned()) {
    note_end();
    reset();
    instance_->terminate(cause);
  }
}

// The late call may be in Java for a long time yet, or be returning just now.
void Cell::time_out(const CallInProgress& call) {
  const Fault termination(Reason::kTerminated, "was reset because another call in it timed out");
  std::unique_lock lock(control_);
  if (instance_ == nullptr || call.has_returned()) {
    return;
  }
  const bool is_first = note_end(std::make_unique<Fault>(termination));
  const bool was_open = close_if_open();
  instance_->terminate(termination);
  lock.unlock();
  if (is_first) {
    const Policy& policy = sandbox_.authority().policy();
    announce(is_ending_ ? late_end(policy) : as_timeout(termination, policy.limits.timeout),
             FaultLog::Occasion::kInCall, was_open);
  }
}

std::chrono::nanoseconds Cell::time_limit() const {
  const Policy& policy = sandbox_.authority().policy();
  return is_ending_ ? time_to_end(policy) : policy.limits.timeout;
}

void Cell::announce_unloading(JNIEnv* env) {
  is_ending_ = true;
  enforce_timeout(time_limit());
  context_->unload(env);
}

bool Cell::has_work_at_end() const {
  return stage_ == Stage::kRunning && instance_ != nullptr && instance_->needs_finish() && !instance_->has_ended();
}

bool Cell::owes_finish() {
  const std::lock_guard lock(control_);
  return has_work_at_end();
}

void Cell::finish(JNIEnv* env) {
  {
    const std::lock_guard lock(control_);
    if (!has_work_at_end()) {
      return;
    }
    stage_ = Stage::kFinishing;  // Keeps the instance from being disposed of.
  }
  const auto end_stage = [](std::atomic<Stage>* stage) { *stage = Stage::kFinished; };
  const std::unique_ptr<std::atomic<Stage>, decltype(end_stage)> finishing(&stage_, end_stage);
  is_ending_ = true;
  enforce_timeout(time_limit());
  context_->finish(env);
  // System.exit stops such threads on plain JNI too.
  if (const std::uint64_t threads = context_->holdings().non_daemon_threads; threads != 0 && !is_jvm_exiting()) {
    cut_short(Fault(Reason::kTerminated, text(threads, " of its non-daemon threads had not finished")));
  }
}

void Cell::cut_short(const Fault& cause) {
  std::unique_lock lock(control_);
  if ((is_finishing() || has_work_at_end()) && note_end()) {
    instance_->terminate(cause);
    lock.unlock();
    sandbox_.fault_log().write(FaultLog::Occasion::kNormalEnd, cause);
  }
}

void Cell::allow_for_threads() {
  threads_deadline_ = std::chrono::steady_clock::now() + time_to_end(sandbox_.authority().policy());
}

bool Cell::awaits_threads() {
  return std::chrono::steady_clock::now() < threads_deadline_.load() && measure().holdings.non_daemon_threads != 0;
}

bool Cell::recycle(JNIEnv* env) {
  const std::unique_lock use(use_, std::try_to_lock);  // A new cell is quicker than waiting for a scan.
  if (!use || is_closed() || adopted_threads_ != 0) {
    return false;
  }
  context_->clear(env);
  entries_.clear();
  const std::lock_guard control(control_);
  if (is_closed() || !instance_->recycle()) {
    return false;
  }
  stage_.store(Stage::kUnstarted, std::memory_order_relaxed);
  is_ending_.store(false, std::memory_order_relaxed);
  leave_count();
  return true;
}

bool Cell::dispose() {
  const std::lock_guard use(use_);
  // Destroyed in the opposite order, after `control_` is released.
  std::shared_ptr<Code> code;
  std::unique_ptr<Instance> instance;
  std::unique_ptr<boundary::JniContext> context;

  const std::lock_guard control(control_);
  if (is_finishing() || has_work_at_end()) {
    return false;
  }
  note_end();
  instance_->terminate(Fault(Reason::kTerminated, "was closed"));
  if ((adopted_threads_.fetch_or(kNoMoreThreads) & ~kNoMoreThreads) != 0) {
    return false;
  }
  sandbox_.forget(*context_);
  code = std::move(code_);
  instance = std::move(instance_);
  context = std::move(context_);
  leave_count();
  return true;
}

void Cell::leave_count() {
  if (counted_.exchange(false)) {
    sandbox_.release_instance();
  }
}

void Cell::revoke() {
  const std::lock_guard use(use_);
  if (context_ != nullptr) {
    context_->revoke([this] { sandbox_.close_fast_paths(); });
  }
}

boundary::Leaks Cell::scan(JNIEnv* env) {
  const std::lock_guard use(use_);
  return context_ == nullptr || instance_->has_ended() ? boundary::Leaks{} : context_->scan(env);
}

Cell::Measures Cell::measure() {
  const std::lock_guard control(control_);
  return context_ == nullptr || !counted_ ? Measures{} : Measures{instance_->usage(), context_->holdings()};
}

void Cell::adopt_thread(const std::function<void(Host&)>& serve) {
  const auto leave = [](std::atomic<int>* threads) { --*threads; };
  const bool welcome = (adopted_threads_++ & kNoMoreThreads) == 0;
  const std::unique_ptr<std::atomic<int>, decltype(leave)> adopted(&adopted_threads_, leave);
  if (welcome) {
    context_->adopt_thread(serve);
  }
}

}  // namespace cheri_jni::agent
