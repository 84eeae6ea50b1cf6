#include "jvm/agent/loading/held_back_libraries.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "jvm/agent/instance/domain.h"
#include "jvm/agent/loading/library_names.h"
#include "jvm/agent/loading/unconfined_libraries.h"
#include "libcheri-jni/binary/libraries/search_path.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

std::mutex held_back_mutex;
[[clang::no_destroy]] std::map<std::string, std::weak_ptr<const binary::LibraryFile>> held_back;  // By link name.

// Libraries may need each other.
thread_local std::set<std::string> names_being_checked;

std::optional<std::string> link_name_if_dependency(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  try {
    const elf::ElfFile library(file.get());
    return binary::has_jni_functions(library.exported_names())
               ? std::nullopt
               : std::optional(binary::link_name(path, library.linkage()));
  } catch (const elf::BadFile&) {
    return std::nullopt;
  }
}

// A .sandbox file that stands in for a library has its dependencies built in.
std::optional<std::string> sandbox_that_loads(const std::string& file_name) {
  const std::optional<std::string> sandbox = application->configuration->sandbox_for_library({file_name});
  return sandbox && application->configuration->place_for(*sandbox, nullptr).sandbox_file.empty() ? sandbox
                                                                                                  : std::nullopt;
}

std::optional<std::string> sandbox_of_user_in(const std::string& directory, const std::string& name) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end; entry != end; entry.increment(error)) {
    if (!binary::has_library_name(entry->path().native()) || !entry->is_regular_file(error)) {
      continue;
    }
    const std::vector<std::string> needed = elf::read_linkage(entry->path()).value_or(elf::Linkage()).needed;
    if (std::ranges::find(needed, name) != needed.end()) {
      if (auto sandbox = sandbox_that_loads(entry->path().filename())) {
        return sandbox;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> sandbox_of_dependent(const std::string& path, const LibraryNames& neighbours_in_jars) {
  const std::optional<std::string> name =
      application->configuration->has_library_patterns() ? link_name_if_dependency(path) : std::nullopt;
  if (!name) {
    return std::nullopt;
  }
  for (const std::string& neighbour : neighbours_in_jars) {
    if (auto sandbox = sandbox_that_loads(neighbour)) {
      return sandbox;
    }
  }
  std::vector<std::string> directories = library_directories();
  directories.push_back(std::filesystem::path(path).parent_path());
  for (const std::string& directory : directories) {
    if (auto sandbox =
            binary::is_system_library(directory + '/') ? std::nullopt : sandbox_of_user_in(directory, *name)) {
      return sandbox;
    }
  }
  return std::nullopt;
}

void note_held_back(const std::shared_ptr<const binary::LibraryFile>& file) {
  if (file != nullptr) {
    const std::lock_guard lock(held_back_mutex);
    held_back[binary::link_name(file->path(), file->linkage())] = file;
  }
}

void* open_held_back(const std::string& name) {
  std::unique_lock lock(held_back_mutex);
  const auto found = held_back.find(name);
  const std::shared_ptr<const binary::LibraryFile> file = found == held_back.end() ? nullptr : found->second.lock();
  lock.unlock();
  if (file == nullptr || !application->configuration->may_load_unsandboxed(file->path(), {}) ||
      !names_being_checked.insert(name).second) {
    return nullptr;
  }
  const auto forget = [](const std::string* checked) { names_being_checked.erase(*checked); };
  const std::unique_ptr<const std::string, decltype(forget)> checking(&name, forget);
  // Java may have deleted it. The check reads it from another process.
  const std::string path =
      access(file->path().c_str(), F_OK) == 0 ? file->path() : text("/proc/", getpid(), "/fd/", file->descriptor());
  check_unconfined_load(path);
  return dlopen(path.c_str(), RTLD_LAZY);
}

}  // namespace cheri_jni::agent
