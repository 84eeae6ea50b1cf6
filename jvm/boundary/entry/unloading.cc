#include "jvm/boundary/entry/unloading.h"

#include <algorithm>
#include <list>
#include <map>

#include "jvm/boundary/call/library.h"

namespace cheri_jni::boundary {
namespace {

using MemberUses = std::map<std::uint64_t, std::uint64_t>;  // By the thread's number.

MemberUses member_uses_in_progress() {
  MemberUses uses;
  heavy_fence();
  ThreadState::for_each([&](const ThreadState& thread) {
    if (const std::uint64_t use = thread.member_use; use != 0) {
      uses.emplace(thread.number, use);
    }
  });
  return uses;
}

struct ForgottenClasses {
  std::vector<std::unique_ptr<const JavaClass>> classes;
  std::vector<std::unique_ptr<Member>> members;
  MemberUses awaited;
};

}  // namespace

void forget_unloaded_classes(JNIEnv* env) {
  [[clang::no_destroy]] static std::list<ForgottenClasses> waiting;
  if (const ClassSet unloaded = JavaClass::take_unloaded(env); !unloaded.empty()) {
    ForgottenClasses& batch = waiting.emplace_back();
    CheckedLibrary::for_each([&](CheckedLibrary& library) {
      library.members.forget(unloaded, batch.members);
      library.access.forget(unloaded);
    });
    batch.awaited = member_uses_in_progress();
    for (const JavaClass* type : unloaded) {
      batch.classes.emplace_back(type);
    }
  }
  if (!waiting.empty()) {
    const MemberUses now = member_uses_in_progress();
    waiting.remove_if([&](const ForgottenClasses& batch) {
      return std::ranges::none_of(batch.awaited, [&](const auto& use) { return std::ranges::count(now, use) != 0; });
    });
  }
}

}  // namespace cheri_jni::boundary
