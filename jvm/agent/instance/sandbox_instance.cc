#include "jvm/agent/instance/sandbox_instance.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "jvm/boundary/call_watcher.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

using InstancesByContext = std::unordered_map<const boundary::JniContext*, std::weak_ptr<SandboxInstance>>;

std::mutex live_instances_mutex;
[[clang::no_destroy]] std::unordered_map<const SandboxBase*, InstancesByContext> live_instances;

jint accepted_version(JNIEnv* env, jint version) {
  if (env->ExceptionCheck()) {
    throw SetupError("JNI_OnLoad threw an exception");
  }
  if (version < JNI_VERSION_1_1 || version > env->GetVersion()) {
    throw SetupError(text("JNI_OnLoad returned ", version, ", which is not a JNI version of this JVM"));
  }
  return version;
}

// For a thread of the library's own.
class PointerMapper final : public boundary::CallWatcher {
 public:
  explicit PointerMapper(const SandboxInstance& instance)
      : CallWatcher(instance.context()), pointers_(instance.pointers.get()) {}

  jlong take(jlong value, jobject /*holder*/, jfieldID /*field*/) override {
    return pointers_ == nullptr ? value : static_cast<jlong>(pointers_->find(value).value_or(value));
  }

 private:
  const PointerMap* pointers_;
};

}  // namespace

SandboxInstance::SandboxInstance(SandboxBase& sandbox, SandboxInstance* predecessor)
    : domain_(sandbox.domain.shared_from_this()),
      sandbox_(sandbox),
      status_(sandbox),
      code_(sandbox.code.get()),
      engine_(code_->sandbox_class->instantiate(*this, predecessor == nullptr ? nullptr : &predecessor->engine())),
      context_(code_->library->create_context(*engine_)) {}

std::shared_ptr<SandboxInstance> SandboxInstance::create(SandboxBase& sandbox, SandboxInstance* predecessor) {
  auto instance = std::make_shared<SandboxInstance>(sandbox, predecessor);
  const std::lock_guard lock(live_instances_mutex);
  // Whoever ends the domain looks for its instances afterwards.
  if (sandbox.domain.has_ended) {
    throw SetupError("its domain has been terminated");
  }
  live_instances[&sandbox][&instance->context()] = instance;
  return instance;
}

Instances SandboxInstance::all() {
  Instances instances;
  const std::lock_guard lock(live_instances_mutex);
  for (const auto& [sandbox, of_sandbox] : live_instances) {
    for (const auto& [context, known] : of_sandbox) {
      instances.push_back(known.lock());
    }
  }
  std::erase(instances, nullptr);
  return instances;
}

Instances SandboxInstance::all_of(const SandboxBase& sandbox) {
  Instances instances;
  const std::lock_guard lock(live_instances_mutex);
  const auto found = live_instances.find(&sandbox);
  if (found == live_instances.end()) {
    return instances;
  }
  for (const auto& [context, known] : found->second) {
    if (std::shared_ptr<SandboxInstance> instance = known.lock()) {
      instances.push_back(std::move(instance));
    }
  }
  return instances;
}

std::shared_ptr<SandboxInstance> SandboxInstance::of(const SandboxBase& sandbox, const boundary::JniContext& context) {
  const std::lock_guard lock(live_instances_mutex);
  return std::shared_ptr<SandboxInstance>(live_instances[&sandbox].at(&context));
}

void SandboxInstance::start(JNIEnv* env, InstanceLimit::Admission /*admission*/) {
  is_admitted_ = true;
  const jint version = context_->start(env);
  stage_.store(Stage::kRunning, std::memory_order_release);
  jni_version_ = accepted_version(env, version);
}

jint SandboxInstance::load(JNIEnv* env, const std::string& library) {
  const auto find = [&] { return std::ranges::find(joined_, library, &std::pair<std::string, jint>::first); };
  std::unique_lock lock(joined_mutex_);
  if (const auto known = find(); known != joined_.end()) {
    return known->second;
  }
  joined_.emplace_back(library, JNI_VERSION_1_1);  // Now, since its JNI_OnLoad may call its own native methods.
  lock.unlock();
  try {
    const jint version = accepted_version(env, context_->load(env, library));
    lock.lock();
    return find()->second = version;
  } catch (...) {
    lock.lock();
    joined_.erase(find());
    throw;
  }
}

void SandboxInstance::unload(JNIEnv* env) {
  std::unique_lock lock(joined_mutex_);
  const auto joined = joined_;
  lock.unlock();
  for (const auto& [library, version] : joined | std::views::reverse) {
    context_->unload(env, library);
    env->ExceptionClear();
  }
  context_->unload(env, "");
}

void SandboxInstance::terminate(const Fault& cause, const Stay* call) {
  const std::lock_guard lock(control_);
  if (engine_ != nullptr && (call == nullptr || !call->has_ended())) {
    status_.claim_end();
    status_.reset();
    engine_->terminate(cause);
  }
}

void SandboxInstance::time_out(const Stay& call, const Fault& timeout) {
  end_and_announce(Fault(Reason::kTerminated, "was reset because another call in it timed out"), timeout, &call);
}

void SandboxInstance::fail(const Fault& fault) { end_and_announce(fault, fault, nullptr); }

// A call may be in Java for a long time yet, or be returning just now. So the next call may have to tell Java.
void SandboxInstance::end_and_announce(const Fault& thrown, const Fault& announced, const Stay* call) {
  std::unique_lock lock(control_);
  if (engine_ == nullptr || (call != nullptr && call->has_ended())) {
    return;
  }
  const bool is_first = status_.claim_end(std::make_unique<Fault>(thrown));
  const bool was_open = status_.close();
  engine_->terminate(thrown);
  lock.unlock();
  if (is_first) {
    status_.announce(announced, FaultLog::Occasion::kInCall, was_open);
  }
}

bool SandboxInstance::has_exit_work() const {
  return stage_ == Stage::kRunning && engine_ != nullptr && engine_->needs_finish() && !engine_->has_ended();
}

bool SandboxInstance::owes_finish() {
  const std::lock_guard lock(control_);
  return has_exit_work();
}

bool SandboxInstance::begin_finish() {
  const std::lock_guard lock(control_);
  if (!has_exit_work()) {
    return false;
  }
  stage_ = Stage::kFinishing;
  return true;
}

void SandboxInstance::abandon_finish(const Fault& cause) {
  std::unique_lock lock(control_);
  if ((is_finishing() || has_exit_work()) && status_.claim_end()) {
    engine_->terminate(cause);
    lock.unlock();
    sandbox_.fault_log.write(FaultLog::Occasion::kNormalEnd, cause);
  }
}

bool SandboxInstance::recycle(JNIEnv* env) {
  const std::unique_lock use(use_, std::try_to_lock);  // A new instance is quicker than waiting for a scan.
  // A thread that is ending may ask to be adopted at any time, and must not use the context while it is cleared.
  if (int none = 0; !use || status_.is_closed() || !adopted_threads_.compare_exchange_strong(none, kNoMoreThreads)) {
    return false;
  }
  context_->clear(env);
  entries_.clear();
  const std::lock_guard control(control_);
  if (status_.is_closed() || !engine_->recycle()) {
    return false;
  }
  stage_.store(Stage::kUnstarted, std::memory_order_relaxed);
  status_.is_ending_normally.store(false, std::memory_order_relaxed);
  adopted_threads_ &= ~kNoMoreThreads;
  release_admission();
  return true;
}

bool SandboxInstance::dispose() {
  const std::lock_guard use(use_);
  // Destroyed in the opposite order, after `control_` is released.
  std::shared_ptr<Code> code;
  std::unique_ptr<Instance> engine;
  std::unique_ptr<boundary::JniContext> context;

  const std::lock_guard control(control_);
  if (is_finishing() || has_exit_work()) {
    return false;
  }
  status_.claim_end();
  engine_->terminate(Fault(Reason::kTerminated, "was closed"));
  if ((adopted_threads_.fetch_or(kNoMoreThreads) & ~kNoMoreThreads) != 0) {
    return false;
  }
  if (!domain_->is_application()) {
    measure_engine();
  }
  code = std::move(code_);
  engine = std::move(engine_);
  context = std::move(context_);
  release_admission();
  const std::lock_guard lock(live_instances_mutex);
  InstancesByContext& others = live_instances[&sandbox_];
  others.erase(context.get());
  if (others.empty()) {
    live_instances.erase(&sandbox_);
  }
  return true;
}

void SandboxInstance::release_admission() {
  if (is_admitted_.exchange(false)) {
    sandbox_.instance_limit.release();
  }
}

void SandboxInstance::revoke() {
  const std::lock_guard use(use_);
  if (context_ != nullptr) {
    context_->revoke([this] { sandbox_.close_fast_paths(); });
  }
}

boundary::Leaks SandboxInstance::scan(JNIEnv* env) {
  const std::lock_guard use(use_);
  return context_ == nullptr || engine_->has_ended() ? boundary::Leaks{} : context_->scan(env);
}

Usage SandboxInstance::measure_engine() {
  const Usage usage = engine_->usage();
  if (usage.processor_nanoseconds > charged_nanoseconds_) {
    domain_->processor_nanoseconds +=
        usage.processor_nanoseconds - std::exchange(charged_nanoseconds_, usage.processor_nanoseconds);
  }
  return usage;
}

SandboxInstance::Measures SandboxInstance::measure() {
  const std::lock_guard control(control_);
  return context_ == nullptr || !is_admitted_ ? Measures{} : Measures{measure_engine(), context_->holdings()};
}

void SandboxInstance::adopt_thread(const std::function<void(Host&)>& serve) {
  const auto leave = [](std::atomic<int>* threads) { --*threads; };
  const bool is_allowed = (adopted_threads_++ & kNoMoreThreads) == 0;
  const std::unique_ptr<std::atomic<int>, decltype(leave)> adopted(&adopted_threads_, leave);
  if (is_allowed) {
    const PointerMapper mapper(*this);
    context_->adopt_thread(serve);
  }
}

}  // namespace cheri_jni::agent
