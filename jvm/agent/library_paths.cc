#include "jvm/agent/library_paths.h"

#include <algorithm>
#include <filesystem>

#include "jvm/agent/java_support.h"

namespace cheri_jni::agent {

const std::string& jdk_directory() {
  [[clang::no_destroy]] static const std::string directory = [] {
    const std::string path = system_property("sun.boot.library.path");
    return path.substr(0, path.find(':'));
  }();
  return directory;
}

bool is_in_jdk_directory(const std::string& path) {
  // A JDK may be a tree of links, which Java resolves before it loads a library.
  std::error_code error;
  return (path.starts_with(jdk_directory() + '/') && path.find("/../") == std::string::npos) ||
         std::filesystem::equivalent(path, jdk_directory() / std::filesystem::path(path).filename(), error);
}

std::vector<std::string> library_directories() {
  std::vector<std::string> directories;
  const std::string path = system_property("java.library.path");
  for (std::size_t start = 0; start <= path.size();) {
    const std::size_t end = std::min(path.find(':', start), path.size());
    directories.push_back(end == start ? "." : path.substr(start, end - start));
    start = end + 1;
  }
  return directories;
}

std::vector<std::string> names_of_links_to(const std::string& library) {
  std::vector<std::string> directories = library_directories();
  directories.push_back(std::filesystem::path(library).parent_path());
  std::vector<std::string> names;
  for (const std::string& directory : directories) {
    std::error_code error;
    for (std::filesystem::directory_iterator entry(directory, error), end; entry != end; entry.increment(error)) {
      if (entry->is_symlink(error) && std::filesystem::equivalent(entry->path(), library, error)) {
        names.push_back(entry->path().filename());
      }
    }
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace cheri_jni::agent
