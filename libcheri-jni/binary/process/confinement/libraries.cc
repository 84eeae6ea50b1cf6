#include "libcheri-jni/binary/process/confinement/libraries.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "libcheri-jni/setup_failure.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/call_error.h"
#include "libcheri-jni/system/files/paths.h"

namespace cheri_jni::confinement {
namespace {

using system_calls::Access;
using system_calls::name_of;

// Not "libx.so.lock".
bool has_library_name(std::string_view path) {
  const std::string_view name = name_of(path);
  const std::size_t suffix = name.rfind(".so.");
  return name.ends_with(".so") ||
         (suffix != std::string_view::npos && name.find_first_of("0123456789", suffix) == suffix + 4);
}

bool is_directory_or_missing(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) != 0 || S_ISDIR(status.st_mode);
}

std::optional<elf::Linkage> read_linkage_at(const std::string& path) {
  const auto file = system_calls::open_to_inspect(system_calls::open_exactly(path, O_PATH));
  return file == nullptr ? std::nullopt : elf::read_linkage(file->get());
}

std::string expand_origin(std::string_view directory, std::string_view origin) {
  for (const std::string_view token : {"$ORIGIN", "${ORIGIN}"}) {
    if (directory.starts_with(token)) {
      return text(origin, directory.substr(token.size()));
    }
  }
  return std::string(directory);
}

}  // namespace

Libraries::Libraries() {
  for (const char* directory : {"/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/local/lib64"}) {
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
}

void Libraries::add_search_path(std::string_view directories, std::string_view origin) {
  constexpr int kMostDirectories = 64;
  const std::lock_guard lock(mutex_);
  for (int count = 0; count < kMostDirectories && !directories.empty(); ++count) {
    const std::string_view entry = directories.substr(0, directories.find(':'));
    directories.remove_prefix(std::min(entry.size() + 1, directories.size()));
    if (const std::string directory = expand_origin(entry, origin); directory.starts_with('/')) {
      search_directories_.add(directory, Access::kLook);
    }
  }
}

void Libraries::note_needs(const std::string& path, const elf::Linkage& object) {
  for (const std::string& directories : object.search_paths) {
    add_search_path(directories, system_calls::parent_of(path));
  }
  const std::lock_guard lock(mutex_);
  for (const std::string& needed : object.needed) {
    if (!name_of(needed).empty()) {  // That would match every object that has no SONAME.
      needed_names_.emplace(name_of(needed));
    }
  }
}

bool Libraries::allows(const std::string& path, Access access) {
  // The host program stands in for the JVM's own library.
  if (access == Access::kWrite || name_of(path) == "libjvm.so") {
    return false;
  }
  if (system_directories_.covers(path, access) && (access == Access::kLook || has_library_name(path))) {
    return true;
  }
  {
    const std::lock_guard lock(mutex_);
    if (own_.contains(path) || dependencies_.contains(path)) {
      return true;
    }
    // The loader gives up on a directory that it cannot stat. A library chooses its own search path, so no file counts.
    if (access == Access::kLook && (own_paths_.leads_through(path) || system_directories_.leads_through(path) ||
                                    (search_directories_.leads_through(path) && is_directory_or_missing(path)))) {
      return true;
    }
  }
  return has_library_name(path) && is_dependency(path);
}

// The loader decides where to look. Wherever that is, this yields only a shared object with a name that is needed.
bool Libraries::is_dependency(const std::string& path) {
  if (const std::lock_guard lock(mutex_); writable_.covers(path, Access::kWrite)) {
    return false;  // A forged library could name any other as its need. The sandbox can read this one anyway.
  }
  const auto object = read_linkage_at(path);
  {
    const std::lock_guard lock(mutex_);
    if (!object || !(needed_names_.contains(name_of(path)) || needed_names_.contains(object->soname))) {
      return false;
    }
  }
  note_needs(path, *object);
  const std::lock_guard lock(mutex_);
  dependencies_.insert(path);
  return true;
}

Descriptor Libraries::find_own(const std::string& path) {
  const std::lock_guard lock(mutex_);
  const auto found = own_.find(path);
  return found == own_.end() ? Descriptor()
                             : Descriptor(open(system_calls::alias_of(found->second).c_str(), O_PATH | O_CLOEXEC));
}

bool Libraries::is_loader_probe(std::string_view path) {
  constexpr auto kVariants = std::to_array<std::string_view>(
      {"avx512_1", "haswell", "tls", "x86-64-v2", "x86-64-v3", "x86-64-v4", "x86_64", "xeon_phi"});
  return has_library_name(path) || std::find(kVariants.begin(), kVariants.end(), name_of(path)) != kVariants.end();
}

}  // namespace cheri_jni::confinement
