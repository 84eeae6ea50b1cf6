#include "jvm/agent/loading/openings.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "jvm/agent/dispatch/stubs.h"
#include "jvm/agent/loading/held_back_libraries.h"
#include "jvm/agent/loading/sandbox_loader.h"
#include "jvm/jdk/classes.h"
#include "jvm/jdk/library_loading.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

std::mutex handles_mutex;
[[clang::no_destroy]] std::unordered_map<void*, std::shared_ptr<Opening>> library_handles;

// Held while the foreign-function API opens or closes a library. The JDK has a lock only for System.load.
std::recursive_mutex foreign_opening_mutex;

// The JVM never calls this: library_stub replaces it, and so does Linking.java.
void refuse_direct_call() { log_line("a sandboxed library's function was called from outside, and did not run."); }

// A library lasts only as long as the class loader that first opened it.
bool is_visible_to(JNIEnv* env, const Opening& known, const Opening& wanted) {
  return !known.loader || (wanted.loader && env->IsSameObject(known.loader.get(), wanted.loader.get()));
}

bool is_same_file(const struct stat& one, const struct stat& other) {
  return one.st_ino != 0 && one.st_dev == other.st_dev && one.st_ino == other.st_ino &&
         one.st_mtim.tv_sec == other.st_mtim.tv_sec && one.st_mtim.tv_nsec == other.st_mtim.tv_nsec;
}

bool answers_to(const Opening& known, const std::string& name) {
  const auto file = known.library->file.lock();
  return known.path == name || (file != nullptr && binary::link_name(file->path(), file->linkage()) == name);
}

// Also forgets the closed openings that are of no more use, and gives the libraries of those whose file has changed.
std::shared_ptr<SandboxedLibrary> find_opened(JNIEnv* env, const Domain& domain, const Opening& wanted,
                                              std::vector<std::shared_ptr<SandboxedLibrary>>& outdated) {
  const std::lock_guard lock(handles_mutex);
  std::shared_ptr<SandboxedLibrary> found;
  std::erase_if(library_handles, [&](const auto& each) {
    const Opening& known = *each.second;
    const bool is_loaded = known.library->sandbox.load()->code.is_loaded();
    const bool may_serve = is_loaded && (wanted.is_foreign || known.is_foreign) &&
                           known.library->domain.get() == &domain && is_visible_to(env, known, wanted);
    const bool is_named = may_serve && answers_to(known, wanted.path);
    const bool is_it = (may_serve && is_same_file(known.file, wanted.file)) || (is_named && !known.is_closed);
    found = is_it ? known.library : found;
    if (!known.is_closed || (is_loaded && !is_it && !is_named)) {
      return false;
    }
    if (!is_it) {
      outdated.push_back(known.library);
    }
    free_stub(each.first);
    return true;
  });
  std::erase(outdated, found);
  return found;
}

// Segments over the sandbox's memory may outlive the opening. So its last closing only ends the instance.
void close_for_foreign_api(JNIEnv* env, Opening& opening) {
  const std::lock_guard exclusive(foreign_opening_mutex);
  Sandbox& sandbox = *opening.library->sandbox;
  std::unique_lock lock(handles_mutex);
  opening.is_closed = true;
  if (std::ranges::all_of(library_handles, [&](const auto& each) {
        return each.second->is_closed || each.second->library->sandbox != &sandbox;
      })) {
    lock.unlock();
    sandbox.restarts.set_up.clear();
    sandbox.reset(env);
  }
}

}  // namespace

void* open_in_sandbox(JNIEnv* env, Domain& domain, jclass owner, const std::string& name, const std::string& path,
                      bool is_matched) {
  prepare_to_load(env);
  const auto opening = std::make_shared<Opening>();
  opening->path = path;
  opening->is_foreign = jdk::is_foreign_function_load(env);
  if (path.find('/') == std::string::npos || stat(path.c_str(), &opening->file) != 0) {
    opening->file = {};
  }
  if (const LocalReference loader = owner == nullptr ? LocalReference() : jdk::loader_of(env, owner);
      loader && !env->IsSameObject(loader.get(), jdk::classes.system_loader)) {
    opening->loader = {env, loader.get(), Strength::kWeak};
  }
  std::unique_lock exclusive(foreign_opening_mutex, std::defer_lock);
  if (opening->is_foreign) {
    exclusive.lock();
  }
  std::vector<std::shared_ptr<SandboxedLibrary>> outdated;
  opening->library = find_opened(env, domain, *opening, outdated);
  for (const std::shared_ptr<SandboxedLibrary>& library : outdated) {
    remove_library(env, *library);
  }
  if (opening->library == nullptr) {
    opening->library = place_library(env, domain, name, path);
    opening->library->is_held_back = !is_matched;
    if (!is_matched) {
      note_held_back(opening->library->file.lock());
    }
  }
  void* handle = make_stub(nullptr, refuse_direct_call);
  const std::lock_guard lock(handles_mutex);
  library_handles[handle] = opening;
  return handle;
}

std::shared_ptr<Opening> opening_of(void* handle) {
  const std::lock_guard lock(handles_mutex);
  const auto found = library_handles.find(handle);
  return found == library_handles.end() ? nullptr : found->second;
}

void close_opening(JNIEnv* env, void* handle) noexcept {
  const std::shared_ptr<Opening> opening = opening_of(handle);
  try {
    if (opening->is_foreign) {
      close_for_foreign_api(env, *opening);
      return;
    }
    {
      const std::lock_guard lock(handles_mutex);
      library_handles.erase(handle);
    }
    free_stub(handle);
    remove_library(env, *opening->library);
  } catch (...) {
    opening->library->sandbox.load()->fault_log.write(FaultLog::Occasion::kNormalEnd, current_fault());
  }
}

}  // namespace cheri_jni::agent
