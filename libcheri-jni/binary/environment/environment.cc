#include "libcheri-jni/binary/environment/environment.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>

#include <cstdlib>

#include "libcheri-jni/support/setup_error.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/environment.h"

namespace cheri_jni::binary {
namespace {

using Library = std::unique_ptr<void, decltype(&dlclose)>;

constexpr const char* kLibraryPath = "LD_LIBRARY_PATH";

}  // namespace

Environment::Environment(const Policy& policy) : libraries_(policy.strict) {
  const auto variables = system_calls::environment_of(policy);
  for (const auto& [name, value] : variables) {
    if (name == "LD_AUDIT" || name == "LD_PRELOAD") {
      throw SetupError(text("the policy sets ", name, ", whose libraries would run before the process is confined"));
    }
    variables_.push_back(text(name, '=', value));
  }
  // Dependencies are found where the JVM would have found them.
  if (const auto found = variables.find(kLibraryPath); found != variables.end()) {
    libraries_.add_search_path(found->second, "");
  } else if (const char* inherited = std::getenv(kLibraryPath)) {
    inherited_library_path_ = inherited;
    libraries_.add_search_path(inherited, "");
  }
  // A JDK may bring its own, outside the system's directories.
  for (const std::string& path : global_system_libraries()) {
    libraries_.add_need(path);
  }
  for (const std::string& path : policy.write) {
    libraries_.add_writable_place(path);
  }
  temporary_root();
}

// A cleaner may have deleted the last one, and someone else may have taken its name since.
std::shared_ptr<TemporaryRoot> Environment::temporary_root() {
  const std::lock_guard lock(mutex_);
  if (temporary_root_ == nullptr || !temporary_root_->restore()) {
    auto fresh = std::make_shared<TemporaryRoot>();
    if (fresh->path().size() > kLongestTemporaryRoot) {
      throw SetupError("TMPDIR is too long");
    }
    if (fresh->was_made()) {
      libraries_.add_writable_place(fresh->path());
    }
    temporary_root_ = std::move(fresh);
  }
  return temporary_root_;
}

std::string path_of_loaded(const char* soname) {
  const Library library(dlopen(soname, RTLD_LAZY | RTLD_NOLOAD), dlclose);
  const link_map* map = nullptr;
  return library != nullptr && dlinfo(library.get(), RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "";
}

// Which it has depends on how the JDK was built.
std::vector<std::string> global_system_libraries() {
  std::vector<std::string> paths;
  const Library scope(dlopen(nullptr, RTLD_LAZY), dlclose);
  for (const auto& [soname, symbol] : {std::pair{LIBM_SO, "cos"},
                                       {"libz.so.1", "zlibVersion"},
                                       {LIBGCC_S_SO, "_Unwind_Resume"},
                                       {"libstdc++.so.6", "_ZSt9terminatev"}}) {
    if (std::string path = path_of_loaded(soname); !path.empty() && dlsym(scope.get(), symbol) != nullptr) {
      paths.push_back(std::move(path));
    }
  }
  return paths;
}

}  // namespace cheri_jni::binary
