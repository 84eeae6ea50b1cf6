#include "libcheri-jni/binary/environment/temporary_directory.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstdlib>

#include "libcheri-jni/binary/environment/remove_tree.h"
#include "libcheri-jni/setup_failure.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary {
namespace {

// Nothing can be made or found there.
constexpr std::string_view kNowhere = "/dev/null/cheri-jni";

[[clang::no_destroy]] std::string last_resort;

}  // namespace

void TemporaryRoot::set_last_resort(std::string directory) { last_resort = std::move(directory); }

TemporaryRoot::TemporaryRoot() {
  for (const char* parent : {static_cast<const char*>(std::getenv("TMPDIR")), "/tmp", last_resort.c_str()}) {
    if (parent != nullptr && make_in(parent)) {
      return;
    }
    if (parent != nullptr && is_shortage(errno)) {
      fail_setup(text("cannot make the sandbox's temporary directory in ", parent));
    }
  }
  path_ = kNowhere;
}

bool TemporaryRoot::was_made() const { return path_ != kNowhere; }

bool TemporaryRoot::make_in(const char* parent) {
  std::array<char, PATH_MAX> canonical{};
  if (realpath(parent, canonical.data()) == nullptr) {
    return false;
  }
  path_ = text(canonical[1] == '\0' ? "" : canonical.data(), "/cheri-jni-XXXXXX");
  if (mkdtemp(path_.data()) == nullptr) {
    return false;
  }
  if (!open_and_lock()) {
    const int cause = errno;
    rmdir(path_.c_str());
    errno = cause;
    return false;
  }
  return true;
}

TemporaryRoot::~TemporaryRoot() {
  if (is_at_path()) {
    cheri_jni_remove_tree(path_.c_str());
  }
}

// systemd-tmpfiles deletes what has been idle for days, unless it is locked.
bool TemporaryRoot::open_and_lock() {
  Descriptor opened(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!opened.is_open()) {
    return false;
  }
  flock(opened.get(), LOCK_SH | LOCK_NB);
  directory_ = std::move(opened);
  return true;
}

// While the directory is open, no other can have its inode.
bool TemporaryRoot::is_at_path() const {
  struct stat own{};
  struct stat named{};
  return fstat(directory_.get(), &own) == 0 && lstat(path_.c_str(), &named) == 0 && own.st_dev == named.st_dev &&
         own.st_ino == named.st_ino;
}

bool TemporaryRoot::is_intact() {
  const std::lock_guard lock(mutex_);
  return is_at_path();
}

// The name is no secret any more, so only a directory that this very mkdir made will do.
bool TemporaryRoot::restore(const std::string& child) {
  const std::lock_guard lock(mutex_);
  return (is_at_path() || (mkdir(path_.c_str(), S_IRWXU) == 0 && open_and_lock())) &&
         (mkdirat(directory_.get(), child.c_str(), S_IRWXU) == 0 || errno == EEXIST);
}

TemporaryDirectory::TemporaryDirectory(std::shared_ptr<TemporaryRoot> root, std::string name)
    : root_(std::move(root)), name_(std::move(name)), path_(text(root_->path(), '/', name_)) {
  restore();  // If it fails, so do the sandbox's calls that need it.
}

TemporaryDirectory::~TemporaryDirectory() {
  if (root_->is_intact()) {
    cheri_jni_remove_tree(path_.c_str());
  }
}

}  // namespace cheri_jni::binary
