#include "libcheri-jni/policy/path_grants.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "libcheri-jni/policy/library_name.h"
#include "libcheri-jni/policy/path.h"
#include "libcheri-jni/policy/policy_writer.h"

namespace cheri_jni::policy {
namespace {

using Paths = std::set<std::string>;

// This many files of one directory become the directory.
constexpr std::size_t kReadsToFold = 4;
constexpr std::size_t kWritesToFold = 2;

mode_t file_type(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 ? status.st_mode & S_IFMT : 0;
}

// The broker wants a device named exactly, whatever else is granted.
bool is_device(const std::string& path) { return file_type(path) == S_IFCHR; }

// Whether a directory holds much that is no business of one library: the application itself, or everyone's files.
bool is_broad(const std::string& directory) {
  const char* home = std::getenv("HOME");
  struct stat status{};
  return parent_path(directory) == "/" || is_under(real_path("/proc/self/cwd"), directory) ||
         (home != nullptr && is_under(home, directory)) ||
         (stat(directory.c_str(), &status) == 0 && (status.st_mode & S_ISVTX) != 0);
}

// Whether the next run is likely to pick another name, as mkstemp does.
bool has_random_name(const std::string& path) {
  const std::string name = path.substr(path.rfind('/') + 1);
  const auto is_odd = [](char letter) { return (letter >= 'A' && letter <= 'Z') || (letter >= '0' && letter <= '9'); };
  return without_random_parts(name) != name || (file_type(path) == 0 && std::ranges::any_of(name, is_odd));
}

bool is_below_any(std::string path, const Paths& directories) {
  while (path != "/") {
    path = parent_path(path);
    if (directories.contains(path)) {
      return true;
    }
  }
  return false;
}

bool is_covered(const std::string& path, const Paths& grants) {
  return grants.contains(path) || (is_below_any(path, grants) && !is_device(path));
}

bool leads_to_any(const std::string& directory, const Paths& grants) {
  const auto next = grants.lower_bound(directory == "/" ? directory : directory + '/');
  return next != grants.end() && is_under(*next, directory);
}

// A name that a policy file cannot spell, or that will not come again, is granted by way of its directory.
std::string lasting_path(std::string path, bool written) {
  const auto was_temporary = [&] {
    return has_random_name(path) || (file_type(path) == 0 && !is_broad(parent_path(path)));
  };
  while (parent_path(path) != "/" && (!is_plain_text(path) || (written && was_temporary()))) {
    path = parent_path(path);
  }
  return path;
}

Paths summarize(const Paths& used, const Paths& granted, bool written) {
  Paths paths;
  for (const std::string& path : used) {
    if (!is_covered(path, granted)) {
      paths.insert(lasting_path(path, written));
    }
  }
  for (std::size_t before = 0; before != paths.size();) {
    before = paths.size();
    std::map<std::string, std::size_t> children;
    for (const std::string& path : paths) {
      children[parent_path(path)] += is_device(path) ? 0 : 1;
    }
    for (const auto& [directory, count] : children) {
      if (count >= (written ? kWritesToFold : kReadsToFold) && !is_broad(directory)) {
        paths.insert(directory);
      }
    }
  }
  std::erase_if(paths, [&](const std::string& path) { return is_below_any(path, paths) && !is_device(path); });
  return paths;
}

}  // namespace

std::string suggested_write_grant(const std::string& path) {
  const bool alone = file_type(path) == S_IFDIR || is_device(path) || is_broad(parent_path(path));
  return alone ? path : parent_path(path);
}

UsedPaths grants_for(const UsedPaths& used, const Policy& granted) {
  UsedPaths grants;
  Paths all;
  for (const std::string& path : granted.write) {
    all.insert(real_path(path));
  }
  grants.written = summarize(used.written, all, true);
  all.insert(grants.written.begin(), grants.written.end());
  for (const std::string& path : granted.read) {
    all.insert(real_path(path));
  }
  // The way to a grant can be looked at for free. Children sort after their parents, so they are settled first.
  Paths read = used.read;
  for (auto path = used.looked_at.rbegin(); path != used.looked_at.rend(); ++path) {
    if (!leads_to_any(*path, all) && !leads_to_any(*path, read)) {
      read.insert(*path);
    }
  }
  grants.read = summarize(read, all, false);
  return grants;
}

}  // namespace cheri_jni::policy
