#include "jvm/agent/cell.h"

#include <utility>

#include "jvm/agent/exceptions.h"
#include "jvm/agent/sandbox.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {

Cell::Cell(Sandbox& sandbox, std::shared_ptr<Code> code, Cell* predecessor)
    : sandbox_(sandbox),
      code_(std::move(code)),
      instance_(code_->sandbox_class->instantiate(*this, predecessor == nullptr ? nullptr : &predecessor->instance())),
      realm_(code_->library->create_realm(*instance_)) {}

void Cell::start(JNIEnv* env) {
  sandbox_.admit_instance(env);
  counted_ = true;
  jni_version_ = realm_->start(env);
  if (env->ExceptionCheck()) {
    throw SetupError("JNI_OnLoad threw an exception");
  }
  if (jni_version_ < JNI_VERSION_1_1 || jni_version_ > env->GetVersion()) {
    throw SetupError(text("JNI_OnLoad returned ", jni_version_, ", which is not a JNI version of this JVM"));
  }
}

void Cell::close(Loss loss) {
  const bool was_closed = closed_.exchange(true);
  sandbox_.close_lanes();
  if (!was_closed && loss != Loss::kNone) {
    sandbox_.count_loss(loss == Loss::kFault);
  }
}

Cell::Loss Cell::loss_from_current_exception() {
  return current_fault().reason() == Reason::kUnavailable ? Loss::kNone : Loss::kFault;
}

void Cell::interrupt(const CallInProgress& call, const Fault& cause, Loss loss) {
  const std::lock_guard lock(control_);
  if (instance_ != nullptr && !call.has_returned()) {
    close(loss);
    instance_->terminate(cause);
  }
}

bool Cell::recycle(JNIEnv* env) {
  const std::unique_lock use(use_, std::try_to_lock);  // A new cell is quicker than waiting for a scan.
  if (!use || is_closed() || adopted_threads_ != 0) {
    return false;
  }
  realm_->clear(env);
  entries_.clear();
  const std::lock_guard control(control_);
  if (is_closed() || !instance_->recycle()) {
    return false;
  }
  leave_count();
  return true;
}

bool Cell::dispose() {
  const std::lock_guard use(use_);
  // Destroyed in the opposite order, after `control_` is released.
  std::shared_ptr<Code> code;
  std::unique_ptr<Instance> instance;
  std::unique_ptr<boundary::Realm> realm;

  const std::lock_guard control(control_);
  close(Loss::kNone);
  instance_->terminate(Fault(Reason::kTerminated, "was closed"));
  if ((adopted_threads_.fetch_or(kNoMoreThreads) & ~kNoMoreThreads) != 0) {
    return false;
  }
  sandbox_.forget(*realm_);
  code = std::move(code_);
  instance = std::move(instance_);
  realm = std::move(realm_);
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
  if (realm_ != nullptr) {
    realm_->revoke([this] { sandbox_.close_lanes(); });
  }
}

boundary::Leaks Cell::scan(JNIEnv* env) {
  const std::lock_guard use(use_);
  return realm_ == nullptr || instance_->has_ended() ? boundary::Leaks{} : realm_->scan(env);
}

Cell::Measures Cell::measure() {
  const std::lock_guard control(control_);
  return realm_ == nullptr || !counted_ ? Measures{} : Measures{instance_->usage(), realm_->holdings()};
}

void Cell::adopt_thread(const std::function<void(Host&)>& serve) {
  const auto leave = [](std::atomic<int>* threads) { --*threads; };
  const bool welcome = (adopted_threads_++ & kNoMoreThreads) == 0;
  const std::unique_ptr<std::atomic<int>, decltype(leave)> adopted(&adopted_threads_, leave);
  if (welcome) {
    realm_->adopt_thread(serve);
  }
}

void Cell::report(const Fault& fault) {
  if (!is_closed()) {
    log_fault(sandbox_.name(), fault);
  }
  close(Loss::kFault);
}

}  // namespace cheri_jni::agent
