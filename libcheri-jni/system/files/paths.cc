#include "libcheri-jni/system/files/paths.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>

#include "libcheri-jni/support/kernel_calls.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/call_error.h"

namespace cheri_jni::system_calls {
namespace {

constexpr int kMostLinks = 40;         // As in the kernel.
constexpr int kMostComponents = 1024;  // Each costs a walk from the root.

// Takes the first component off `rest`. Empty when there is none.
std::string_view take_component(std::string_view& rest) {
  rest.remove_prefix(std::min(rest.find_first_not_of('/'), rest.size()));
  const std::string_view component = rest.substr(0, rest.find('/'));
  rest.remove_prefix(component.size());
  return component;
}

void step(std::string& canonical, std::string_view component) {
  if (component == "..") {
    canonical.resize(parent_of(canonical).size());
  } else if (component != ".") {
    canonical += canonical == "/" ? "" : "/";
    canonical += component;
  }
}

// Most paths have no link in them, which one system call shows.
std::optional<std::string> resolve_without_links(std::string_view rest, LastLink last) {
  if (has_parent_component(rest)) {
    return std::nullopt;
  }
  std::string canonical = "/";
  for (auto component = take_component(rest); !component.empty(); component = take_component(rest)) {
    step(canonical, component);
  }
  const Descriptor found = open_exactly(canonical, O_PATH | (last == LastLink::kKeep ? O_NOFOLLOW : 0));
  return found.is_open() || errno != ELOOP ? std::optional(canonical) : std::nullopt;
}

std::optional<std::string> target_to_follow(const std::string& canonical, const LinkReader& read_link) {
  const Descriptor found = open_exactly(canonical, O_PATH | O_NOFOLLOW);
  struct stat status{};
  if (!found.is_open() || fstat(found.get(), &status) != 0 || !S_ISLNK(status.st_mode)) {
    return std::nullopt;
  }
  return read_link(canonical, found.get());
}

std::string read_link_at(int directory, const std::string& name) {
  std::string target(PATH_MAX, '\0');
  const auto length = checked(readlinkat(directory, name.c_str(), target.data(), target.size()));
  require(length < PATH_MAX, ENAMETOOLONG);
  target.resize(length);
  return target;
}

bool is_link_at(const Descriptor& directory, const std::string& name) {
  struct stat status{};
  return fstatat(directory.get(), name.c_str(), &status, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) == 0 &&
         S_ISLNK(status.st_mode);
}

// What openat2 does, a component at a time. Each step starts from a directory that is open, and follows no link.
Descriptor open_in_steps(std::string_view rest, int flags, mode_t mode) {
  if (rest.size() >= PATH_MAX) {
    errno = ENAMETOOLONG;
    return {};
  }
  Descriptor place(open("/", O_PATH | O_DIRECTORY | O_CLOEXEC));
  for (bool is_last = false; place.is_open() && !is_last;) {
    const std::string_view component = take_component(rest);
    const std::string name(component.empty() ? "." : component);
    is_last = rest.find_first_not_of('/') == std::string_view::npos;
    const int step_flags = is_last ? flags : O_PATH | O_DIRECTORY;
    Descriptor next(openat(place.get(), name.c_str(), step_flags | O_NOFOLLOW | O_CLOEXEC, mode));
    int error = errno;
    // With O_PATH a link is opened as itself, and with O_DIRECTORY it is no directory.
    if ((step_flags & O_NOFOLLOW) == 0 &&
        (next.is_open() ? is_last && is_link_at(next, "") : error == ENOTDIR && is_link_at(place, name))) {
      next = Descriptor();
      error = ELOOP;
    }
    place = std::move(next);
    errno = error;
  }
  return place;
}

}  // namespace

std::string resolve(std::string_view absolute, LastLink last, const LinkReader& read_link,
                    const ParentCheck& check_parent) {
  if (auto canonical = resolve_without_links(absolute, last)) {
    return *canonical;
  }
  std::string canonical = "/";
  std::string expanded;
  std::string_view rest = absolute;
  int links = 0;
  int components = 0;
  for (auto component = take_component(rest); !component.empty(); component = take_component(rest)) {
    if (++components > kMostComponents) {
      refuse(text("use a path of more than ", kMostComponents, " parts"), ENAMETOOLONG);
    }
    if (component == ".." && check_parent) {
      check_parent(canonical);
    }
    step(canonical, component);
    if (last == LastLink::kKeep && rest.find_first_not_of('/') == std::string_view::npos) {
      break;
    }
    if (const auto target = target_to_follow(canonical, read_link)) {
      require(++links <= kMostLinks, ELOOP);
      canonical.resize(target->starts_with('/') ? 1 : parent_of(canonical).size());
      expanded = text(*target, rest);
      rest = expanded;
    }
  }
  return canonical;
}

Descriptor open_exactly(const std::string& canonical, int flags, mode_t mode) {
  if (!is_offered(SYS_openat2)) {
    return open_in_steps(canonical, flags, mode);
  }
  const open_how how{static_cast<unsigned>(flags | O_CLOEXEC), mode, RESOLVE_NO_SYMLINKS};
  return Descriptor(static_cast<int>(syscall(SYS_openat2, AT_FDCWD, canonical.c_str(), &how, sizeof how)));
}

std::unique_ptr<OpenFile> open_to_inspect(const Descriptor& pinned) {
  struct stat status{};
  if (fstat(pinned.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return nullptr;
  }
  auto share = DescriptorShare::take();
  Descriptor file(open(alias_of(pinned.get()).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  return file.is_open() ? std::make_unique<OpenFile>(std::move(file), std::move(share)) : nullptr;
}

// Not /proc/self, whose descriptors vanish if the process's first thread exits.
std::string alias_of(int descriptor) { return text("/proc/thread-self/fd/", descriptor); }

mode_t mode_of(int descriptor) {
  struct stat status{};
  checked(fstat(descriptor, &status));
  return status.st_mode;
}

std::string path_of(int descriptor) {
  require(descriptor >= 0, EBADF);
  return read_link_at(AT_FDCWD, alias_of(descriptor));
}

std::string link_target(int link) { return read_link_at(link, ""); }

bool is_within(std::string_view path, std::string_view root) {
  return path.starts_with(root) && (root == "/" || path.size() == root.size() || path[root.size()] == '/');
}

std::string_view parent_of(std::string_view canonical) {
  return canonical.substr(0, std::max<std::size_t>(canonical.rfind('/'), 1));
}

std::string_view name_of(std::string_view canonical) { return canonical.substr(canonical.rfind('/') + 1); }

bool has_parent_component(std::string_view path) {
  while (!path.empty()) {
    if (take_component(path) == "..") {
      return true;
    }
  }
  return false;
}

}  // namespace cheri_jni::system_calls
