#include "jvm/agent/sandbox_registry.h"

#include <deque>
#include <mutex>

namespace cheri_jni::agent {
namespace {

std::mutex registry_mutex;
[[clang::no_destroy]] std::deque<Sandbox> all_sandboxes;

}  // namespace

Sandbox& annotated_sandbox(const std::string& name) {
  const std::lock_guard lock(registry_mutex);
  for (Sandbox& sandbox : all_sandboxes) {
    if (sandbox.name() == name && sandbox.origin() == Sandbox::Origin::kAnnotation) {
      return sandbox;
    }
  }
  return all_sandboxes.emplace_back(name, Sandbox::Origin::kAnnotation, all_sandboxes.size());
}

Sandbox& new_library_sandbox(const std::string& name) {
  const std::lock_guard lock(registry_mutex);
  return all_sandboxes.emplace_back(name, Sandbox::Origin::kLibrary, all_sandboxes.size());
}

std::vector<Sandbox*> sandboxes_named(const std::string& name) {
  const std::lock_guard lock(registry_mutex);
  std::vector<Sandbox*> found;
  for (Sandbox& sandbox : all_sandboxes) {
    if (sandbox.name() == name) {
      found.push_back(&sandbox);
    }
  }
  return found;
}

Sandbox* sandbox_at(std::size_t index) {
  const std::lock_guard lock(registry_mutex);
  return index < all_sandboxes.size() ? &all_sandboxes[index] : nullptr;
}

}  // namespace cheri_jni::agent
