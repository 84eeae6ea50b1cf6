#include "libcheri-jni/binary/environment/libraries.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <filesystem>

#include "libcheri-jni/binary/libraries/search_path.h"
#include "libcheri-jni/setup_failure.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/call_error.h"
#include "libcheri-jni/system/files/paths.h"

namespace cheri_jni::binary {
namespace {

using system_calls::Access;
using system_calls::name_of;

constexpr std::size_t kMostKept = 256;

// File times come from this clock.
std::time_t coarse_time() noexcept {
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return now.tv_sec;
}
const std::time_t jvm_start = coarse_time();

bool is_directory(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

bool holds_only_libraries(const std::string& directory) {
  std::error_code error;
  return std::ranges::all_of(std::filesystem::directory_iterator(directory, error),
                             [](const auto& entry) { return has_library_name(entry.path().native()); });
}

bool is_directory_or_missing(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) != 0 || S_ISDIR(status.st_mode);
}

// Programs have a library's format too.
std::optional<elf::Linkage> linkage_if_library(const Descriptor& pinned) {
  const auto file = system_calls::open_to_inspect(pinned);
  // Most files that come here are data, and an exception would double the cost of opening one.
  std::array<char, SELFMAG> magic{};
  if (file == nullptr || pread(file->get(), magic.data(), SELFMAG, 0) != SELFMAG ||
      std::string_view(magic.data(), SELFMAG) != ELFMAG) {
    return std::nullopt;
  }
  try {
    const elf::ElfFile object(file->get());
    return object.is_program() ? std::nullopt : std::optional(object.linkage());
  } catch (const elf::BadFile&) {
    return std::nullopt;
  }
}

}  // namespace

Libraries::Libraries(bool is_strict) : is_strict_(is_strict) {
  for (const char* directory : {"/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/local/lib64"}) {
    system_directories_.add(directory, Access::kRead);
  }
  for (const std::string& directory : system_library_directories()) {
    system_directories_.add(directory, Access::kRead);
  }
}

void Libraries::add_writable_place(const std::string& path) {
  const std::lock_guard lock(mutex_);
  writable_.add(path, Access::kWrite);
}

void Libraries::add(const std::string& path, int file) {
  std::string canonical;
  try {
    canonical = resolve(path, system_calls::LastLink::kFollow,
                        [](const std::string&, int link) { return system_calls::link_target(link); });
  } catch (const system_calls::CallError& error) {
    errno = error.number;
    fail_setup(text("cannot open ", path));
  }
  if (const auto object = elf::read_linkage(file)) {
    note_needs(path, *object);
  }
  const std::lock_guard lock(mutex_);
  own_paths_.add(path, Access::kLook);
  own_.insert_or_assign(canonical, file);
  if (struct stat status{}; fstat(file, &status) == 0) {
    own_directories_.emplace(system_calls::parent_of(canonical), status.st_uid);
  }
}

void Libraries::add_search_path(std::string_view directories, std::string_view origin) {
  const std::lock_guard lock(mutex_);
  for (const std::string& directory : split_search_path(directories, origin)) {
    search_directories_.add(directory, Access::kLook);
  }
}

void Libraries::note_needs(const std::string& path, const elf::Linkage& object) {
  for (const std::string& directories : object.search_paths) {
    add_search_path(directories, system_calls::parent_of(path));
  }
  for (const std::string& needed : object.needed) {
    add_need(needed);
  }
}

void Libraries::add_need(const std::string& name) {
  if (!name_of(name).empty()) {  // That would match every object that has no SONAME.
    const std::lock_guard lock(mutex_);
    needed_names_.emplace(name_of(name));
  }
}

bool Libraries::allows(const std::string& path, Access access) {
  // The host program stands in for the JVM's own library.
  if (access == Access::kWrite || name_of(path) == "libjvm.so") {
    return false;
  }
  if (system_directories_.covers(path, access) &&
      (access == Access::kLook || has_library_name(path) || is_directory(path))) {
    return true;
  }
  {
    const std::lock_guard lock(mutex_);
    if (own_.contains(path)) {
      return true;
    }
    // The loader gives up on a directory that it cannot stat. A library chooses its own search path, so no file counts.
    if (access == Access::kLook && (own_paths_.leads_through(path) || system_directories_.leads_through(path) ||
                                    (search_directories_.leads_through(path) && is_directory_or_missing(path)))) {
      return true;
    }
  }
  return allows_by_content(path);
}

// The loader decides where to look. Wherever that is, this yields only a shared library, and `find_own` gives the very
// file that was inspected.
bool Libraries::allows_by_content(const std::string& path) {
  Descriptor pinned = system_calls::open_exactly(path, O_PATH | O_NOFOLLOW);
  struct stat status{};
  std::unique_lock lock(mutex_);
  // The policy decides on these. A forged library there could name any other as its need.
  const bool is_writable = writable_.covers(path, Access::kWrite);
  if (!pinned.is_open() || fstat(pinned.get(), &status) != 0) {
    return !is_writable && kept_.contains(path);
  }
  const bool may_explore = !is_writable && !is_strict_;
  // Libraries list their own directory to find their plug-ins.
  if (may_explore && S_ISDIR(status.st_mode) && own_directories_.contains(path) && holds_only_libraries(path)) {
    keep(path, std::move(pinned));
    return true;
  }
  const bool may_be_opened = may_explore && is_where_dlopen_may_look(path, status);
  lock.unlock();
  const std::optional<elf::Linkage> object =
      S_ISREG(status.st_mode) && (may_be_opened || has_library_name(path)) ? linkage_if_library(pinned) : std::nullopt;
  lock.lock();
  if (!object || !(may_be_opened || needed_names_.contains(name_of(path)) || needed_names_.contains(object->soname))) {
    kept_.erase(path);
    return false;
  }
  keep(path, std::move(pinned));
  lock.unlock();
  if (!is_writable) {
    note_needs(path, *object);
  }
  return !is_writable;
}

// A directory may be one that all users write to. Under the lock.
bool Libraries::is_where_dlopen_may_look(const std::string& path, const struct stat& status) const {
  const std::string_view directory = system_calls::parent_of(path);
  const auto own = own_directories_.find(directory);
  return (status.st_uid == geteuid() && status.st_mtime >= jvm_start) ||
         (own != own_directories_.end() && own->second == status.st_uid) ||
         (has_library_name(path) && search_directories_.names(directory, Access::kLook));
}

// Under the lock.
void Libraries::keep(const std::string& path, Descriptor pinned) {
  if (const auto known = kept_.find(path); known != kept_.end()) {
    known->second = std::move(pinned);
  } else if (kept_.size() < kMostKept) {
    kept_.emplace(path, std::move(pinned));
    own_paths_.add(path, Access::kLook);
  }
}

Descriptor Libraries::find_own(const std::string& path) {
  const std::lock_guard lock(mutex_);
  const auto own = own_.find(path);
  const auto kept = kept_.find(path);
  if (own == own_.end() && kept == kept_.end()) {
    return {};
  }
  const int file = own != own_.end() ? own->second : kept->second.get();
  return Descriptor(open(system_calls::alias_of(file).c_str(), O_PATH | O_CLOEXEC));
}

bool Libraries::is_loader_probe(const std::string& path) const {
  constexpr auto kVariants = std::to_array<std::string_view>(
      {"avx512_1", "haswell", "tls", "x86-64-v2", "x86-64-v3", "x86-64-v4", "x86_64", "xeon_phi"});
  return has_library_name(path) || system_directories_.covers(path, Access::kLook) ||
         std::find(kVariants.begin(), kVariants.end(), name_of(path)) != kVariants.end();
}

}  // namespace cheri_jni::binary
