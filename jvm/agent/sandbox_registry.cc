#include "jvm/agent/sandbox_registry.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <mutex>
#include <string_view>

#include "jvm/agent/agent.h"
#include "jvm/agent/java_support.h"
#include "libcheri-jni/capability/load.h"
#include "libcheri-jni/process/load.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

std::mutex registry_mutex;
[[clang::no_destroy]] std::deque<Sandbox> all_sandboxes;

std::vector<std::string> search_directories() {
  std::vector<std::string> directories = the_agent.configuration->search_path();
  if (directories.empty()) {
    const std::string path = system_property("java.library.path");
    for (std::size_t start = 0; start <= path.size();) {
      const std::size_t end = std::min(path.find(':', start), path.size());
      directories.push_back(end == start ? "." : path.substr(start, end - start));
      start = end + 1;
    }
  }
  return directories;
}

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

std::string find_sandbox_class(const std::string& name) {
  if (name.empty() || name.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
    throw SetupError("a sandbox class's name may not be empty or contain a slash. Give its directory with path=.");
  }
  const std::vector<std::string> directories = search_directories();
  for (const std::string& file : {name + ".sandbox", "lib" + name + ".so"}) {
    for (const std::string& directory : directories) {
      if (std::string path = text(directory, '/', file); access(path.c_str(), F_OK) == 0) {
        return path;
      }
    }
  }
  std::string list;
  for (const std::string& directory : directories) {
    list += text(list.empty() ? "" : ", ", directory);
  }
  throw SetupError(
      text("there is no ", name, ".sandbox or lib", name, ".so in ", list, ". Add its directory with path=."));
}

std::unique_ptr<SandboxClass> open_sandbox_class(const std::string& path, Authority& authority) {
  return path.ends_with(".sandbox") ? capability::load(path, authority)
                                    : process::load(path, the_agent.directory + "/cheri-jni-host", authority);
}

}  // namespace cheri_jni::agent
