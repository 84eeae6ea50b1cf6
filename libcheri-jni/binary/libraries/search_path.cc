#include "libcheri-jni/binary/libraries/search_path.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary {
namespace {

std::string expand_origin(std::string_view directory, std::string_view origin) {
  for (const std::string_view token : {"$ORIGIN", "${ORIGIN}"}) {
    if (directory.starts_with(token)) {
      return text(origin, directory.substr(token.size()));
    }
  }
  return std::string(directory);
}

// In every format of the cache, the paths are C strings. Only root can write it.
std::vector<std::string> read_system_directories() {
  std::vector<std::string> directories;
  const auto add = [&](const std::string& directory) {
    if (std::ranges::find(directories, directory) == directories.end()) {
      directories.push_back(directory);
    }
  };
  std::ifstream cache("/etc/ld.so.cache");
  for (std::string string; std::getline(cache, string, '\0');) {
    if (string.starts_with('/') && string.rfind('/') != 0 && has_library_name(string)) {
      add(string.substr(0, string.rfind('/')));
    }
  }
  for (const char* directory : {"/lib64", "/usr/lib64", "/lib", "/usr/lib"}) {
    add(directory);
  }
  return directories;
}

}  // namespace

bool has_library_name(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const std::size_t suffix = name.rfind(".so.");
  return name.ends_with(".so") ||
         (suffix != std::string_view::npos && name.find_first_of("0123456789", suffix) == suffix + 4);
}

std::string path_in_sandbox(const std::string& path) {
  std::error_code error;
  const std::string target = std::filesystem::read_symlink(path, error);
  return path.starts_with("/proc/") && target.starts_with("/memfd:") ? target : path;
}

std::vector<std::string> split_search_path(std::string_view list, std::string_view origin) {
  constexpr int kMostDirectories = 64;
  std::vector<std::string> directories;
  for (int count = 0; count < kMostDirectories && !list.empty(); ++count) {
    const std::string_view entry = list.substr(0, list.find(':'));
    list.remove_prefix(std::min(entry.size() + 1, list.size()));
    if (std::string directory = expand_origin(entry, origin); directory.starts_with('/')) {
      directories.push_back(std::move(directory));
    }
  }
  return directories;
}

const std::vector<std::string>& system_library_directories() {
  // Sandboxes may still run while the JVM exits.
  static const auto& directories = *new std::vector<std::string>(read_system_directories());
  return directories;
}

bool is_system_library(const std::string& path) {
  const std::filesystem::path parent = std::filesystem::path(path).parent_path();
  return std::ranges::any_of(system_library_directories(), [&](const std::string& directory) {
    std::error_code error;
    return std::filesystem::equivalent(parent, directory, error);
  });
}

}  // namespace cheri_jni::binary
