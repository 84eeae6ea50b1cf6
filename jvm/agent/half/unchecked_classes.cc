#include "jvm/agent/half/unchecked_classes.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "libcheri-jni/policy/profile.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

struct UncheckedJar {
  std::weak_ptr<JavaHalf> own;
  std::string package;
  std::set<std::string> named_halves;  // The profiles' halves whose classes it names.
  bool is_reported = false;
};

std::mutex unchecked_mutex;
[[clang::no_destroy]] std::vector<UncheckedJar> unchecked_jars;
[[clang::no_destroy]] std::vector<std::weak_ptr<ClassGroup>> sandboxed_halves;

// A profile has the whole half, except for those who build on the library. A policy that lists any has the last word.
void report(UncheckedJar& jar, const ClassGroup& group) {
  const SandboxBase& sandbox = *group.half->sandbox();
  const std::shared_ptr<JavaHalf> own = jar.own.lock();
  if (own == nullptr || &own->domain() != &sandbox.domain || !sandbox.policy().java_half.empty() ||
      (group.is_named && !jar.named_halves.contains(group.key))) {
    return;
  }
  if (sandbox.domain.configuration->is_learning()) {
    group.half->learn_own_package(group.first_package);
  } else if (!std::exchange(jar.is_reported, true)) {
    log_line(printable(text(jar.package, " uses raw memory, and is not in the Java half of sandbox \"", sandbox.name,
                            "\", so an address from that sandbox would go unchecked there. Run once with learn=, or ",
                            "list the half's packages under java_half in the policy file.")));
  }
}

void report_all() {
  std::erase_if(sandboxed_halves, [](const auto& each) { return each.expired(); });
  std::erase_if(unchecked_jars, [](const UncheckedJar& jar) {
    const std::shared_ptr<JavaHalf> own = jar.own.lock();
    return own == nullptr || own->sandbox() != nullptr;
  });
  for (const std::weak_ptr<ClassGroup>& each : sandboxed_halves) {
    if (const std::shared_ptr<ClassGroup> group = each.lock()) {
      for (UncheckedJar& jar : unchecked_jars) {
        report(jar, *group);
      }
    }
  }
}

}  // namespace

void note_unchecked_class(const std::shared_ptr<JavaHalf>& own, const ClassOutline& outline) {
  const std::lock_guard lock(unchecked_mutex);
  auto jar = std::ranges::find_if(unchecked_jars, [&](const UncheckedJar& each) { return each.own.lock() == own; });
  if (jar == unchecked_jars.end()) {
    jar = unchecked_jars.insert(jar, {own, package_of(outline.name), {}, false});
  }
  for (const std::string_view named : outline.classes) {
    if (const std::optional<ProfiledClass> known = profile_of_class(named)) {
      jar->named_halves.insert(known->half);
    }
  }
  report_all();
}

void note_sandboxed_half(const std::shared_ptr<ClassGroup>& group) {
  const std::lock_guard lock(unchecked_mutex);
  sandboxed_halves.push_back(group);
  report_all();
}

}  // namespace cheri_jni::agent
