#include "jvm/agent/sandbox_registry.h"

#include <deque>
#include <mutex>

namespace cheri_jni::agent {
namespace {

std::mutex registry_mutex;
[[clang::no_destroy]] std::deque<Sandbox> registry;

}  // namespace

Sandbox& annotated_sandbox(const std::string& name) {
  const std::lock_guard lock(registry_mutex);
  for (Sandbox& sandbox : registry) {
    if (sandbox.name() == name && sandbox.origin() == Sandbox::Origin::kAnnotation) {
      return sandbox;
    }
  }
  return registry.emplace_back(name, Sandbox::Origin::kAnnotation, registry.size());
}

Sandbox& new_library_sandbox(const std::string& name) {
  const std::lock_guard lock(registry_mutex);
  return registry.emplace_back(name, Sandbox::Origin::kLibrary, registry.size());
}

std::vector<Sandbox*> all_sandboxes() {
  const std::lock_guard lock(registry_mutex);
  std::vector<Sandbox*> all;
  for (Sandbox& sandbox : registry) {
    all.push_back(&sandbox);
  }
  return all;
}

std::vector<Sandbox*> sandboxes_named(const std::string& name) {
  std::vector<Sandbox*> found = all_sandboxes();
  std::erase_if(found, [&](const Sandbox* sandbox) { return sandbox->name() != name; });
  return found;
}

Sandbox* sandbox_at(std::size_t index) {
  const std::lock_guard lock(registry_mutex);
  return index < registry.size() ? &registry[index] : nullptr;
}

}  // namespace cheri_jni::agent
