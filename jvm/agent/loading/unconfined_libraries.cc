#include "jvm/agent/loading/unconfined_libraries.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <set>
#include <span>
#include <sstream>
#include <vector>

#include "jvm/agent/instance/domain.h"
#include "jvm/agent/loading/held_back_libraries.h"
#include "jvm/agent/loading/library_names.h"
#include "jvm/jdk/jni_support.h"
#include "jvm/jdk/library_loading.h"
#include "libcheri-jni/arch/elf.h"
#include "libcheri-jni/binary/elf/elf_file.h"
#include "libcheri-jni/binary/elf/imports.h"
#include "libcheri-jni/binary/libraries/search_path.h"
#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/support/once.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

std::mutex unconfined_mutex;
[[clang::no_destroy]] std::set<std::string> unconfined_files;
[[clang::no_destroy]] std::set<std::string> unconfined_names;
[[clang::no_destroy]] std::set<std::string> annotated_sandboxes;  // Those that have had no warning.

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
  const auto arguments = std::to_array<const char*>({arch::kDynamicLoader, program.c_str(), nullptr});
  const auto variables =
      std::to_array<const char*>({"LD_TRACE_LOADED_OBJECTS=1", search.c_str(), preload.c_str(), nullptr});
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, writing.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const int error = posix_spawn(&child, arch::kDynamicLoader, &actions, nullptr, const_cast<char**>(arguments.data()),
                                const_cast<char**>(variables.data()));
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw SetupError(text("cannot list its dependencies with ", arch::kDynamicLoader, ": ", error_text(error)));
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
  if (const std::optional<std::string> sandbox = application->configuration->sandbox_for_library(names)) {
    throw SetupError(text("it is not sandboxed, and would bring ", needed, " into the JVM, which belongs in sandbox \"",
                          *sandbox, "\". Add a pattern for this library too, and both will run in its sandbox."));
  }
}

void check_dependencies(const std::string& path) {
  const bool is_bare = path.find('/') == std::string::npos;
  const std::vector<std::string> direct =
      is_bare ? std::vector{path} : elf::read_linkage(path).value_or(elf::Linkage()).needed;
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

// Null if no library holds the address.
link_map* library_at(void* address) {
  Dl_info found{};
  link_map* library = nullptr;
  return dladdr1(address, &found, reinterpret_cast<void**>(&library), RTLD_DL_LINKMAP) == 0 ? nullptr : library;
}

// The file that `opener` means by `name`, or `name` itself if only the loader's cache can tell.
std::string resolve_for(link_map* opener, const std::string& name) {
  for (const std::string_view origin : {"$ORIGIN/", "${ORIGIN}/"}) {
    if (opener != nullptr && name.starts_with(origin)) {
      return std::filesystem::path(opener->l_name).replace_filename(name.substr(origin.size()));
    }
  }
  Dl_serinfo sizes{};
  if (opener == nullptr || name.find('/') != std::string::npos || dlinfo(opener, RTLD_DI_SERINFOSIZE, &sizes) != 0) {
    return name;
  }
  std::vector<Dl_serinfo> search(sizes.dls_size / sizeof sizes + 1, sizes);
  dlinfo(opener, RTLD_DI_SERINFO, search.data());
  for (const Dl_serpath& directory : std::span(&search[0].dls_serpath[0], sizes.dls_cnt)) {
    if (std::string path = text(directory.dls_name, '/', name); access(path.c_str(), R_OK) == 0) {
      return path;
    }
  }
  return name;
}

// The JDK opens system libraries for fonts and the like. Those are no concern of the application's patterns.
bool is_part_of_jdk(const link_map* library) {
  const std::lock_guard lock(unconfined_mutex);
  return library != nullptr && jdk::is_in_jdk_directory(library->l_name) && !unconfined_files.contains(library->l_name);
}

// The loader holds its lock while a constructor runs, so Java code could wait for a thread that waits for this one.
bool is_in_constructor() {
  std::array<void*, 128> frames{};
  return std::ranges::any_of(std::span(frames.data(), backtrace(frames.data(), frames.size())), [](void* frame) {
    const link_map* library = library_at(frame);
    return library != nullptr && library->l_addr == getauxval(AT_BASE);
  });
}

// Gives the name to open: `name`, or else one that cannot be, and that puts the cause in dlerror's message.
const char* name_to_open(link_map* opener, const char* name) noexcept {
  try {
    if (is_part_of_jdk(opener)) {
      return name;
    }
    const std::string path = resolve_for(opener, name);
    LibraryNames names = names_on_disk(path);
    JNIEnv* env = current_environment();
    if (env != nullptr && application->configuration->needs_other_names(names) && !is_in_constructor()) {
      const ExceptionSetAside set_aside(env);
      std::ranges::copy(names_in_jars(env, path).own, std::back_inserter(names));
    }
    if (const std::optional<std::string> sandbox = application->configuration->sandbox_for_library(names)) {
      throw SetupError(text("it belongs in sandbox \"", *sandbox,
                            "\". Add a pattern for the library that opens it, and both will run in its sandbox."));
    }
    check_dependencies(path);
    return name;
  } catch (const std::exception& error) {
    log_line(printable(text("a library that is not sandboxed may not dlopen ", name, ": ", error.what())));
    return "/dev/null/cheri-jni refused to load this library outside a sandbox";
  }
}

// The agent's own import of dlopen was bound at start-up, so it still leads to the real one.
void* checked_dlopen(const char* name, int flags) {
  const bool loads_nothing = name == nullptr || (flags & RTLD_NOLOAD) != 0 || is_mapped(name);
  const char* allowed = loads_nothing ? name : name_to_open(library_at(__builtin_return_address(0)), name);
  // dlopen searches the run path of whichever library it is to return to.
  [[clang::musttail]] return dlopen(allowed, flags);
}

// Under the lock. Methods with no annotation may need that copy, so it is not refused.
void warn_of_unconfined_copies() {
  std::erase_if(annotated_sandboxes, [](const std::string& sandbox) {
    const std::string file = text("lib", sandbox, ".so");
    const bool is_loaded = unconfined_names.erase(file) != 0;
    if (is_loaded) {
      log_line(printable(text("@Sandbox methods run in sandbox \"", sandbox, "\", but System.load has also put ", file,
                              " in the JVM. Its JNI_OnLoad and other methods run unconfined. Delete that call, or add "
                              "libs=",
                              file, '.')));
    }
    return is_loaded;
  });
}

}  // namespace

void guard_dlopen() {
  static Once redirected;
  if (application->configuration->has_library_patterns()) {
    redirected.run(
        [] { elf::redirect_export(dlsym(RTLD_DEFAULT, "dlopen"), reinterpret_cast<void*>(checked_dlopen)); });
  }
}

void check_unconfined_load(const std::string& path) {
  if (application->configuration->has_library_patterns() && !is_mapped(path)) {
    for (const elf::Linkage linkage = elf::read_linkage(path).value_or(elf::Linkage());
         const std::string& needed : linkage.needed) {
      open_held_back(needed);
    }
    check_dependencies(path);
    guard_dlopen();
  }
}

void prepare_unconfined_load(const std::string& path, const LibraryNames& names) {
  check_unconfined_load(path);
  if (access(path.c_str(), F_OK) == 0) {
    const std::lock_guard lock(unconfined_mutex);
    unconfined_files.insert(path);
    unconfined_names.insert(names.begin(), names.end());
    warn_of_unconfined_copies();
  }
}

std::vector<std::shared_ptr<const binary::LibraryFile>> unconfined_dependencies(const binary::LibraryFile& library) {
  std::unique_lock lock(unconfined_mutex);
  const std::set<std::string> paths = unconfined_files;
  lock.unlock();
  std::vector<std::shared_ptr<const binary::LibraryFile>> copies;
  for (const std::string& path : paths) {
    const std::optional<elf::Linkage> linkage = elf::read_linkage(path);
    if (!linkage || !library.needs(binary::link_name(path, *linkage)) || binary::is_system_library(path)) {
      continue;
    }
    log_line(
        printable(text(library.path(), " needs ", path, ", which Java has loaded outside any sandbox. The sandbox ",
                       "gets a second copy. To have only one, add libs=", binary::link_name(path, *linkage), '.')));
    // A second JNI_OnLoad could take over the first copy's native methods.
    if (auto copy = binary::LibraryFile::open(path); !binary::has_jni_functions(copy->exported_names())) {
      copies.push_back(std::move(copy));
    }
  }
  return copies;
}

void warn_of_unconfined_copy(const std::string& sandbox) {
  const std::lock_guard lock(unconfined_mutex);
  annotated_sandboxes.insert(sandbox);
  warn_of_unconfined_copies();
}

}  // namespace cheri_jni::agent
