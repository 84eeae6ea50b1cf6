#include "jvm/agent/foreign/foreign_sandboxes.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <shared_mutex>
#include <vector>

#include "jvm/agent/dispatch/binding.h"
#include "jvm/agent/half/halves.h"
#include "jvm/boundary/functions/upcall_function.h"
#include "jvm/jdk/foreign.h"
#include "libcheri-jni/abi/region_layout.h"

namespace cheri_jni::agent {
namespace {

// Regions.java has these numbers.
static_assert(CHERI_JNI_HEAPS >> 30 == 512 && CHERI_JNI_SHADOWS / CHERI_JNI_HEAPS == 80 &&
              CHERI_JNI_HIGH_POOL_BELOW >> 30 == 64 && CHERI_JNI_FIRST_HEAP >> 20 == 1536);

// The sandbox's code keeps the object alive, and so does each segment over its memory. The half keeps that mapped.
struct ForeignEntry {
  GlobalReference object;  // Weak.
  std::shared_ptr<JavaHalf> half;
  std::weak_ptr<Code> code;
  const boundary::Delegate* delegate;
};

std::shared_mutex foreign_mutex;  // Also for each Code's `foreign`. No Java code runs under it.
[[clang::no_destroy]] std::vector<ForeignEntry> foreign_entries;
[[clang::no_destroy]] std::set<std::string> runtime_functions;

jobject find_upcalls(JNIEnv* env, const boundary::Delegate& delegate) {
  const std::shared_lock lock(foreign_mutex);
  const auto found = std::ranges::find_if(
      foreign_entries, [&](const ForeignEntry& each) { return each.delegate == &delegate && !each.code.expired(); });
  return found == foreign_entries.end() ? nullptr : env->NewLocalRef(found->object.get());
}

void forget_collected(JNIEnv* env) {
  std::vector<std::shared_ptr<JavaHalf>> gone;  // Freed after the lock is released.
  const std::lock_guard lock(foreign_mutex);
  std::erase_if(foreign_entries, [&](const ForeignEntry& each) {
    return each.object.is_collected(env) && gone.emplace_back(each.half);
  });
}

}  // namespace

LocalReference foreign_sandbox(JNIEnv* env, SandboxBase& sandbox) {
  const std::shared_ptr<Code> code = sandbox.code.get();
  if (const std::shared_lock lock(foreign_mutex); code->foreign) {
    return {env, env->NewLocalRef(code->foreign.get())};
  }
  if (!jdk::has_linker_hooks(env)) {
    throw SetupError(kNeedsNewerJdk);
  }
  forget_collected(env);
  boundary::set_upcall_finder(find_upcalls);
  const std::shared_ptr<JavaHalf> half = JavaHalf::create(sandbox.domain.shared_from_this(), false);
  half->attach(env, sandbox, code->region != nullptr ? code->region : std::make_shared<binary::LastingRegion>());
  const LocalReference made = jdk::new_foreign_sandbox(env, half->add_class(env, ""), code->region == nullptr);
  const std::lock_guard lock(foreign_mutex);
  if (!code->foreign) {
    foreign_entries.push_back({{env, made.get(), Strength::kWeak}, half, code, code->delegate.get()});
    code->foreign = {env, made.get(), Strength::kStrong};
  }
  return {env, env->NewLocalRef(code->foreign.get())};
}

LocalReference foreign_sandbox_at(JNIEnv* env, Word origin) {
  for (const std::shared_ptr<Sandbox>& sandbox : origin == 0 ? Sandboxes() : all_sandboxes()) {
    const JavaHalf::Region region = sandbox->code.is_loaded() ? sandbox->code.get()->region : nullptr;
    if (region != nullptr && region->origin() == origin) {
      return foreign_sandbox(env, *sandbox);
    }
  }
  return {};
}

void attach_foreign_caller(JNIEnv* env, Sandbox& sandbox) {
  jdk::attach_foreign_sandbox(env, foreign_sandbox(env, sandbox).get(), attach_calling_half(env, sandbox));
}

Word find_foreign_symbol(JNIEnv* env, Sandbox& sandbox, const std::string& name, Word known) {
  const LocalReference object = foreign_sandbox(env, sandbox);
  const Word pointer = known != 0 ? known : jdk::find_foreign_symbol(env, object.get(), name);
  if (pointer != 0) {
    attach_foreign_caller(env, sandbox);
    jdk::expect_foreign_symbol(env, object.get(), name, pointer);
  }
  return pointer;
}

void bind_to_runtime(JNIEnv* env, Sandbox& sandbox, jclass declaring, const std::string& function, Repeated repeated) {
  const Role role{
      .is_initializer = repeated == Repeated::kAlways,
      .is_never_set_up = repeated == Repeated::kNever,
      .runtime_function = (std::lock_guard(foreign_mutex), runtime_functions.insert(function).first->c_str())};
  Binding::for_runtime(env, jdk::methods_of(declaring).at(0), sandbox, role).install(env);
}

}  // namespace cheri_jni::agent
