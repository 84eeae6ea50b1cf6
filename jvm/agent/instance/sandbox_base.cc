#include "jvm/agent/instance/sandbox_base.h"

#include <utility>

#include "libcheri-jni/system/descriptors/retired_numbers.h"

namespace cheri_jni::agent {

void LoadedCode::set(JNIEnv* env, std::shared_ptr<Code> code, jclass loaded_by) {
  const std::lock_guard lock(mutex_);
  if (code_ == nullptr && !domain_.has_ended) {
    loaded_by_ = loaded_by == nullptr ? GlobalReference() : GlobalReference(env, loaded_by, Strength::kWeak);
    code->retired_numbers = {&authority_, system_calls::release_retired_numbers};
    code_ = std::move(code);
  }
}

bool LoadedCode::clear() {
  const std::lock_guard lock(mutex_);
  loaded_by_ = {};
  return std::exchange(code_, nullptr) != nullptr;
}

std::shared_ptr<Code> LoadedCode::get() {
  const std::lock_guard lock(mutex_);
  if (code_ == nullptr) {
    throw SetupError(domain_.has_ended ? "its domain has been terminated" : "its library is not loaded");
  }
  return code_;
}

bool LoadedCode::is_loaded() {
  const std::lock_guard lock(mutex_);
  return code_ != nullptr;
}

bool LoadedCode::has_lost_its_loader(JNIEnv* env) {
  const std::lock_guard lock(mutex_);
  return loaded_by_ && loaded_by_.is_collected(env);
}

SandboxBase::SandboxBase(Domain& owner, Authority& configured, Origin source, std::size_t number)
    : domain(owner),
      name(owner.qualify(configured.policy().name)),
      origin(source),
      index(number),
      authority(configured),
      instance_limit(policy().limits.instances),
      fault_log(name),
      statistics(policy()) {
  close_fast_paths();
}

void SandboxBase::set_pointers(std::shared_ptr<const PointerMap> pointers) {
  const std::lock_guard lock(pointers_mutex_);
  pointers_ = std::move(pointers);
  has_pointers_ = true;
}

Word SandboxBase::map_pointer(Word old) {
  if (!has_pointers_) {
    return old;
  }
  const std::lock_guard lock(pointers_mutex_);
  return pointers_->find(old).value_or(old);
}

void SandboxBase::close_fast_paths() {
  static std::atomic<std::uint64_t> last_version = 0;
  fast_path_version = ++last_version;
  object_fast_path_version = ++last_version;
}

}  // namespace cheri_jni::agent
