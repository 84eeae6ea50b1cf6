#include "libcheri-jni/policy/path_grants.h"

#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <ranges>

#include "libcheri-jni/policy/library_name.h"
#include "libcheri-jni/policy/made_up_names.h"
#include "libcheri-jni/policy/path.h"
#include "libcheri-jni/policy/policy_writer.h"

namespace cheri_jni::policy {
namespace {

// This many files of one directory become the directory.
constexpr std::size_t kReadsToFold = 4;
constexpr std::size_t kWritesToFold = 2;

mode_t file_type(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 ? status.st_mode & S_IFMT : 0;
}

// The broker wants a device named exactly, whatever else is granted.
bool is_device(const std::string& path) { return file_type(path) == S_IFCHR; }

bool has_random_name(const std::string& path) {
  const std::string name = path.substr(path.rfind('/') + 1);
  return without_random_parts(name) != name;
}

// A looser test, for warnings alone: a word of six or more, as from mkstemp, with a capital or a digit in it.
bool may_be_made_up(const std::string& path) {
  int length = 0;
  bool is_odd = false;
  for (const unsigned char letter : path.substr(path.rfind('/') + 1)) {
    length = std::isalnum(letter) != 0 ? length + 1 : 0;
    is_odd = length > 0 && (is_odd || std::islower(letter) == 0);
    if (length >= 6 && is_odd) {
      return true;
    }
  }
  return has_random_name(path);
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

void add_resolved(Paths& to, const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    to.insert(real_path(path));
  }
}

// Whether a grant of this very name would not serve the next run. A file that is gone may have come from mkstemp, and
// the grant of a link is for where it leads.
bool is_fleeting(const std::string& path) {
  return has_random_name(path) || file_type(path) == 0 || file_type(path) == S_IFLNK;
}

class GrantChooser {
 public:
  GrantChooser(const Policy& granted, const BroadDirectories& broad) : granted_(granted), broad_(broad) {}

  PathGrants choose(const UsedPaths& used) && {
    add_resolved(covered_, granted_.write);
    grants_.write = cover(used.written, true);
    add_looks_for_questions(used.asked_to_write);
    add_resolved(covered_, granted_.read);
    grants_.read = cover(used.read, false);
    add_looks_for_questions(used.asked_to_read);
    std::erase_if(grants_.look, [&](const std::string& path) { return std::ranges::count(granted_.look, path) != 0; });
    add_looks_for_metadata(used.looked_at);
    for (Paths* paths : {&grants_.look, &grants_.read, &grants_.write}) {
      Paths lasting;
      for (const std::string& path : *paths) {
        lasting.insert(with_placeholders(path, broad_));
      }
      *paths = std::move(lasting);
    }
    return std::move(grants_);
  }

 private:
  // Every `read` and `write` grant comes from here.
  Paths cover(const Paths& used, bool written) {
    Paths paths;
    for (const std::string& path : used) {
      if (!is_covered(path, covered_)) {
        paths.insert(lasting_path(path, written));
      }
    }
    while (fold(paths, paths, written ? kWritesToFold : kReadsToFold)) {
    }
    std::erase_if(paths, [&](const std::string& path) { return withholds(path); });
    std::erase_if(paths, [&](const std::string& path) { return is_below_any(path, paths) && !is_device(path); });
    covered_.insert(paths.begin(), paths.end());
    return paths;
  }

  // A name that a policy file cannot spell, or that will not come again, is granted by way of its directory.
  std::string lasting_path(std::string path, bool written) {
    while (path != "/" && (!is_plain_text(path) || (written && is_fleeting(path)))) {
      if (broad_.contains(parent_path(path))) {
        if (!is_plain_text(path) || (may_be_made_up(path) && with_placeholders(path, broad_) == path)) {
          grants_.withheld.insert(parent_path(path));
        }
        break;
      }
      path = parent_path(path);
    }
    return path;
  }

  bool withholds(const std::string& path) {
    const bool is_link = file_type(path) == S_IFLNK;
    if (is_link || broad_.contains(path)) {
      grants_.withheld.insert(is_link ? parent_path(path) : path);
      return true;
    }
    return false;
  }

  // Adds each directory that has `threshold` entries in `paths`. Says whether that changed anything.
  bool fold(const Paths& paths, Paths& directories, std::size_t threshold) const {
    std::map<std::string, std::size_t> children;
    for (const std::string& path : paths) {
      children[parent_path(path)] += is_device(path) ? 0 : 1;
    }
    const std::size_t before = directories.size();
    for (const auto& [directory, count] : children) {
      if (count >= threshold && !broad_.contains(directory)) {
        directories.insert(directory);
      }
    }
    return directories.size() != before;
  }

  void add_looks_for_questions(const Paths& asked) {
    for (const std::string& path : asked) {
      if (!is_covered(path, covered_)) {
        grants_.look.insert(path);
      }
    }
  }

  void add_looks_for_metadata(const Paths& looked_at) {
    Paths looks = grants_.look;
    add_resolved(looks, granted_.look);
    const auto is_listed = [](const std::string& path, const Paths& by) {
      return by.contains(path) || by.contains(parent_path(path));
    };
    // The way to a grant can be looked at for free. Children sort after their parents, so they are settled first.
    Paths wanted;
    for (const std::string& path : std::views::reverse(looked_at)) {
      if (!covered_.contains(path) && !is_below_any(path, covered_) && !is_listed(path, looks) &&
          !leads_to_any(path, covered_) && !leads_to_any(path, looks) && !leads_to_any(path, wanted)) {
        wanted.insert(path);
      }
    }
    Paths directories;
    fold(wanted, directories, kReadsToFold);
    for (const std::string& path : wanted) {
      if ((!is_plain_text(path) || has_random_name(path)) && !broad_.contains(parent_path(path))) {
        directories.insert(parent_path(path));
      }
    }
    std::erase_if(wanted, [&](const std::string& path) { return is_listed(path, directories); });
    grants_.look.merge(wanted);
    grants_.look.merge(directories);
  }

  const Policy& granted_;
  const BroadDirectories& broad_;
  Paths covered_;  // By the `write` grants, and later by the `read` grants too.
  PathGrants grants_;
};

}  // namespace

SuggestedGrant suggest_grant(const Request& request, const BroadDirectories& broad) {
  const std::string& path = request.target;
  if (broad.contains(path)) {
    return {request.look_suffices ? "look" : "", path};
  }
  if (request.kind == Request::Kind::kReadPath) {
    return {"read", path};
  }
  const bool alone = file_type(path) == S_IFDIR || is_device(path) || broad.contains(parent_path(path));
  const bool leads_elsewhere = alone && file_type(path) == S_IFLNK;
  return {leads_elsewhere ? "" : "write", alone ? path : parent_path(path)};
}

PathGrants grants_for(const UsedPaths& used, const Policy& granted, const BroadDirectories& broad) {
  return GrantChooser(granted, broad).choose(used);
}

}  // namespace cheri_jni::policy
