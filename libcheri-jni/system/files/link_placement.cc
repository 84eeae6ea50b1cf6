#include "libcheri-jni/system/files/link_placement.h"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <functional>
#include <mutex>
#include <vector>

#include "libcheri-jni/support/text.h"

namespace cheri_jni::system_calls {
namespace {

// Held by every sandbox's calls that can put a link somewhere, so that what one has checked, none can swap.
std::mutex link_placement;

// The sandbox chooses the tree, and the search holds that lock and a descriptor for each level.
constexpr int kDeepestSearch = 64;
constexpr int kMostEntriesSearched = 100'000;

// Not `entry->canonical`: the directory may have been moved before the lock was taken.
std::string present_path(const WritableEntry& entry) {
  const std::string directory = path_of(entry->directory.get());
  return text(directory == "/" ? "" : directory, '/', name_of(entry->canonical));
}

bool leads_down(std::string_view target) { return !target.starts_with('/') && !has_parent_component(target); }

// Whether a link that lies `depth` directories below the top of a tree may lead elsewhere once the tree has moved. A
// ".." after a name could go anywhere, as that name may be a link.
bool climbs_out(std::string_view target, int depth) {
  if (target.starts_with('/')) {
    return false;
  }
  for (; depth > 0 && (target == ".." || target.starts_with("../")); --depth) {
    target.remove_prefix(std::min<std::size_t>(target.size(), 3));
  }
  return has_parent_component(target);
}

class LinkSearch {
 public:
  using Test = std::function<bool(std::string_view target, int depth)>;

  explicit LinkSearch(Test test) : test_(std::move(test)) {}

  // True also if the tree cannot be searched whole.
  bool may_find_under(int parent, const char* name, int depth = 0) {
    auto share = DescriptorShare::take();
    Descriptor opened(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!opened.is_open()) {
      return true;
    }
    const OpenFile directory(std::move(opened), std::move(share));  // Java can lock a directory too.
    std::vector<char> records(kRecordBytes + sizeof(dirent64));     // The last record is shorter than the structure.
    ssize_t size = -1;
    while (depth < kDeepestSearch && (size = getdents64(directory.get(), records.data(), kRecordBytes)) > 0) {
      for (ssize_t offset = 0; offset < size;) {
        const auto* entry = reinterpret_cast<const dirent64*>(&records[offset]);
        offset += entry->d_reclen;
        if (++searched_ > kMostEntriesSearched || may_find_at(directory.get(), *entry, depth)) {
          return true;
        }
      }
    }
    return size != 0;
  }

 private:
  static constexpr std::size_t kRecordBytes = 4096;

  bool may_find_at(int directory, const dirent64& entry, int depth) {
    const std::string_view name = entry.d_name;
    if (entry.d_type == DT_REG || name == "." || name == "..") {
      return false;
    }
    const Descriptor pinned(openat(directory, entry.d_name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    struct stat status{};
    if (!pinned.is_open() || fstat(pinned.get(), &status) != 0) {
      return errno != ENOENT;
    }
    return S_ISLNK(status.st_mode) ? test_(link_target(pinned.get()), depth)
                                   : S_ISDIR(status.st_mode) && may_find_under(directory, entry.d_name, depth + 1);
  }

  Test test_;
  int searched_ = 0;
};

void check_link(const PathPolicy& policy, const std::string& target, const WritableEntry& place) {
  if (!leads_down(target)) {
    refuse("make or move a symbolic link that is absolute or contains \"..\"", EPERM);
  }
  if (const std::string path = present_path(place); policy.would_redirect_grant(path)) {
    refuse(text("put a symbolic link at the granted path ", path), EPERM);
  }
}

void check_directory_move(const PathPolicy& policy, int directory, const std::string& from, const std::string& to) {
  if (policy.would_redirect_grant(to)) {
    const auto any_link = [](std::string_view, int) { return true; };
    if (LinkSearch(any_link).may_find_under(directory, ".")) {
      refuse(text("move a directory that may hold a symbolic link to the granted path ", to), EPERM);
    }
  } else if (parent_of(from) != parent_of(to) && LinkSearch(climbs_out).may_find_under(directory, ".")) {
    refuse(text("move ", from, ", which may hold a symbolic link that would then lead elsewhere"), EPERM);
  }
}

void check_move(const PathPolicy& policy, const WritableEntry& from, const WritableEntry& to) {
  const std::string name(name_of(from->canonical));
  const Descriptor moved(checked(openat(from->directory.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)));
  struct stat status{};
  checked(fstat(moved.get(), &status));
  if (S_ISLNK(status.st_mode)) {
    check_link(policy, link_target(moved.get()), to);
  } else if (S_ISDIR(status.st_mode)) {
    check_directory_move(policy, moved.get(), present_path(from), present_path(to));
  }
}

void rename_entry(const WritableEntry& from, const WritableEntry& to, unsigned flags) {
  checked(renameat2(from->directory.get(), from->name.c_str(), to->directory.get(), to->name.c_str(), flags));
}

}  // namespace

void place_link(const PathPolicy& policy, const std::string& target, const WritableEntry& place) {
  const std::lock_guard lock(link_placement);
  check_link(policy, target, place);
  checked(symlinkat(target.c_str(), place->directory.get(), place->name.c_str()));
}

void move_entry(const PathPolicy& policy, MovableEntry from, const WritableEntry& to, bool replaces) {
  const std::lock_guard lock(link_placement);
  check_move(policy, **from, to);
  rename_entry(**from, to, replaces ? 0 : RENAME_NOREPLACE);
}

void exchange_entries(const PathPolicy& policy, MovableEntry first, MovableEntry second) {
  const std::lock_guard lock(link_placement);
  check_move(policy, **first, **second);
  check_move(policy, **second, **first);
  rename_entry(**first, **second, RENAME_EXCHANGE);
}

void with_links_in_place(const std::function<void()>& action) {
  const std::lock_guard lock(link_placement);
  action();
}

}  // namespace cheri_jni::system_calls
