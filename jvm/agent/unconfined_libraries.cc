#include "jvm/agent/unconfined_libraries.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <mutex>
#include <sstream>
#include <vector>

#include "jvm/agent/agent.h"
#include "jvm/agent/imports.h"
#include "jvm/agent/java_support.h"
#include "jvm/agent/library_names.h"
#include "libcheri-jni/fault.h"
#include "libcheri-jni/process/library_file.h"
#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

// The ABI fixes this path.
constexpr const char* kDynamicLoader = "/lib64/ld-linux-x86-64.so.2";

bool is_mapped(const std::string& library) {
  void* handle = dlopen(library.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) {
    dlerror();
    return false;
  }
  dlclose(handle);
  return true;
}

// What `ldd` prints. Only the dynamic loader knows where it will look, and in this mode it runs none of the code.
std::string trace_dependencies(const std::string& path) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw SetupError(text("cannot list its dependencies: ", error_text(errno)));
  }
  const Descriptor reading(ends[0]);
  Descriptor writing(ends[1]);
  const char* search_path = std::getenv("LD_LIBRARY_PATH");
  const std::string search = text("LD_LIBRARY_PATH=", search_path == nullptr ? "" : search_path);
  // It takes a library's path as the program, but searches for a bare name only as something to preload.
  const bool is_bare = path.find('/') == std::string::npos;
  const std::string program = is_bare ? std::filesystem::read_symlink("/proc/self/exe").string() : path;
  const std::string preload = text("LD_PRELOAD=", is_bare ? path : "");
  const auto arguments = std::to_array<const char*>({kDynamicLoader, program.c_str(), nullptr});
  const auto variables =
      std::to_array<const char*>({"LD_TRACE_LOADED_OBJECTS=1", search.c_str(), preload.c_str(), nullptr});
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, writing.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const int error = posix_spawn(&child, kDynamicLoader, &actions, nullptr, const_cast<char**>(arguments.data()),
                                const_cast<char**>(variables.data()));
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw SetupError(text("cannot list its dependencies with ", kDynamicLoader, ": ", error_text(error)));
  }
  writing = Descriptor();
  std::string output;
  std::array<char, 4096> buffer{};
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(reading.get(), buffer.data(), buffer.size()));
    if (count <= 0) {
      break;
    }
    output.append(buffer.data(), count);
  }
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  return output;
}

void check_dependency(const std::string& needed, const std::string& file) {
  if (is_mapped(needed)) {
    return;
  }
  LibraryNames names = names_on_disk(needed);
  std::ranges::copy(names_on_disk(file), std::back_inserter(names));
  if (const std::optional<std::string> sandbox = the_agent.configuration->sandbox_for_library(names)) {
    throw SetupError(text("it is not sandboxed, and would bring ", needed, " into the JVM, which belongs in sandbox \"",
                          *sandbox, "\". Add a pattern for this library too, and both will run in its sandbox."));
  }
}

void check_dependencies(const std::string& path) {
  const bool is_bare = path.find('/') == std::string::npos;
  const std::vector<std::string> direct = is_bare ? std::vector{path} : process::read_linkage(path).needed;
  if (std::ranges::all_of(direct, is_mapped)) {
    return;
  }
  // The trace gives up on a library that it cannot read, and what is direct needs no trace.
  for (const std::string& needed : direct) {
    check_dependency(needed, needed);
  }
  // Each line is "\tNAME => FILE (ADDRESS)", "\tNAME => not found" or "\tFILE (ADDRESS)".
  std::istringstream lines(trace_dependencies(path));
  for (std::string line; std::getline(lines >> std::ws, line);) {
    line = line.substr(0, line.rfind(" (0x"));
    const std::size_t arrow = line.find(" => ");
    const bool has_file = arrow != std::string::npos && !line.ends_with(" => not found");
    check_dependency(line.substr(0, arrow), has_file ? line.substr(arrow + 4) : line.substr(0, arrow));
  }
}

// Gives the name to open: `name`, or else one that cannot be, and that puts the cause in dlerror's message.
const char* name_to_open(const char* name) noexcept {
  try {
    LibraryNames names = names_on_disk(name);
    JNIEnv* env = current_env();
    if (env != nullptr && the_agent.configuration->needs_other_names(names)) {
      const ExceptionAside aside(env);
      std::ranges::copy(names_in_jars(env, name), std::back_inserter(names));
    }
    if (const std::optional<std::string> sandbox = the_agent.configuration->sandbox_for_library(names)) {
      throw SetupError(text("it belongs in sandbox \"", *sandbox,
                            "\". Add a pattern for the library that opens it, and both will run in its sandbox."));
    }
    check_dependencies(name);
    return name;
  } catch (const std::exception& error) {
    log_line(printable(text("a library that is not sandboxed may not dlopen ", name, ": ", error.what())));
    return "/dev/null/cheri-jni refused to load this library outside a sandbox";
  }
}

void* checked_dlopen(const char* name, int flags) {
  const char* allowed = name == nullptr || is_mapped(name) ? name : name_to_open(name);
  // dlopen searches the run path of whichever library it is to return to.
  [[clang::musttail]] return dlopen(allowed, flags);
}

void check_later_loads(void* library) {
  struct Search {
    link_map* first = nullptr;
    std::vector<std::string> files;
  } search;
  dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&search.first));
  // A library's new dependencies follow it in the loader's list.
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t /*size*/, void* context) {
        auto& [first, files] = *static_cast<Search*>(context);
        if (!files.empty() || (first != nullptr && object->dlpi_name == first->l_name)) {
          files.emplace_back(object->dlpi_name);
        }
        return 0;
      },
      &search);
  static std::mutex mutex;
  for (const std::string& file : search.files) {
    const std::unique_ptr<void, int (*)(void*)> held(dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD), dlclose);
    const std::lock_guard lock(mutex);
    if (held != nullptr) {
      redirect_import(held.get(), "dlopen", reinterpret_cast<void*>(checked_dlopen));
    }
  }
}

}  // namespace

void* load_unconfined(const std::string& path, const std::function<void*()>& load) {
  if (!the_agent.configuration->has_library_patterns() || is_mapped(path)) {
    return load();
  }
  check_dependencies(path);
  void* library = load();
  if (library != nullptr) {
    check_later_loads(library);
  }
  return library;
}

}  // namespace cheri_jni::agent
