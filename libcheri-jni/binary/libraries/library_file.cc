#include "libcheri-jni/binary/libraries/library_file.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "libcheri-jni/binary/libraries/search_path.h"
#include "libcheri-jni/setup_failure.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary {
namespace {

constexpr std::size_t kMostNeededNames = 512;

std::string directory_of(const std::string& path) { return std::filesystem::path(path).parent_path(); }

// The library chose the name. Opening a device could start it, and closing a lock file would end Java's lock on it.
Descriptor open_candidate(const std::string& path) {
  std::error_code error;
  const std::string file = std::filesystem::canonical(path, error);
  return has_library_name(file) && std::filesystem::is_regular_file(file, error)
             ? Descriptor(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW))
             : Descriptor();
}

void add_run_path(std::vector<std::string>& directories, const std::string& path, const elf::Linkage& linkage) {
  for (const std::string& list : linkage.search_paths) {
    std::ranges::copy(split_search_path(list, directory_of(path)), std::back_inserter(directories));
  }
}

}  // namespace

std::shared_ptr<const LibraryFile> LibraryFile::open(const std::string& path) {
  return std::make_shared<const LibraryFile>(path);
}

LibraryFile::LibraryFile(const std::string& path)
    : LibraryFile(path_in_sandbox(path), Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK))) {}

LibraryFile::LibraryFile(const std::string& path, Descriptor file)
    : path_(std::filesystem::absolute(path)), file_(std::move(file)) {
  if (!file_.is_open()) {
    fail_setup(text("cannot open ", path_));
  }
  try {
    const elf::ElfFile library(file_.get());
    linkage_ = library.linkage();
    add_contents(library, library.exported_names());
  } catch (const elf::BadFile& error) {
    throw SetupError(text("cannot load ", path_, ": ", error.what()));
  }
  add_dependencies();
}

void LibraryFile::add_contents(const elf::ElfFile& file, std::unordered_set<std::string> exports) {
  exports_.merge(exports);
  file.for_each_string([&](std::string_view string) {
    strings_[static_cast<unsigned char>(string.back())].append(string).push_back('\0');
  });
  packed_text_.append(file.packed_text()).push_back('\0');
}

// The sandbox's own loader has the last word. This follows it closely enough to learn what it will find.
void LibraryFile::add_dependencies() {
  const char* variable = std::getenv("LD_LIBRARY_PATH");
  std::vector<std::string> inherited = split_search_path(variable == nullptr ? "" : variable, "");
  add_run_path(inherited, path_, linkage_);
  for (const std::string& name : linkage_.needed) {
    add_dependency(name, inherited, true);
  }
  for (std::size_t index = 0; index < dependencies_.size(); ++index) {  // NOLINT(modernize-loop-convert): it grows.
    const elf::Linkage linkage = dependencies_[index].linkage;
    std::vector<std::string> directories;
    add_run_path(directories, dependencies_[index].path, linkage);
    directories.insert(directories.end(), inherited.begin(), inherited.end());
    for (const std::string& name : linkage.needed) {
      add_dependency(name, directories, false);
    }
  }
}

void LibraryFile::add_dependency(const std::string& name, const std::vector<std::string>& directories, bool is_direct) {
  if (needed_names_.size() == kMostNeededNames || !needed_names_.insert(name).second || name == "libjvm.so") {
    return;
  }
  // Last, the guest looks beside the library, for what Java would have loaded by then.
  std::vector<std::string> places = directories;
  places.insert(places.end(), system_library_directories().begin(), system_library_directories().end());
  places.push_back(directory_of(path_));
  for (const std::string& directory : places) {
    const std::string path = std::filesystem::path(directory) / name;
    const Descriptor file = open_candidate(path);
    if (!file.is_open()) {
      continue;
    }
    try {
      const elf::ElfFile library(file.get());
      const bool is_systems = is_system_library(path);
      if (is_direct || !is_systems) {
        if (auto exports = library.exported_names(); has_jni_functions(exports)) {
          add_contents(library, std::move(exports));
        }
      }
      if (!is_systems) {
        dependencies_.push_back({path, library.linkage()});
      }
      return;
    } catch (const elf::BadFile&) {  // NOLINT(bugprone-empty-catch): the loader tries the next place too.
    }
  }
  missing_names_.insert(name);
}

bool LibraryFile::contains_string(std::string_view text) const {
  if (text.empty() || text.find('\0') != std::string_view::npos) {
    return false;
  }
  const std::string& candidates = strings_[static_cast<unsigned char>(text.back())];
  const std::string wanted(text);
  return memmem(candidates.data(), candidates.size(), wanted.c_str(), wanted.size() + 1) != nullptr;
}

bool LibraryFile::contains_packed_text(std::string_view text) const {
  return !text.empty() && memmem(packed_text_.data(), packed_text_.size(), text.data(), text.size()) != nullptr;
}

std::string link_name(const std::string& path, const elf::Linkage& linkage) {
  return std::filesystem::path(linkage.soname.empty() ? path : linkage.soname).filename();
}

bool has_jni_functions(const std::unordered_set<std::string>& exported_names) {
  return std::ranges::any_of(exported_names,
                             [](const std::string& name) { return name.starts_with("Java_") || name == "JNI_OnLoad"; });
}

}  // namespace cheri_jni::binary
