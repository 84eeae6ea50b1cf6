#include "libcheri-jni/confinement/temporary_directory.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstdlib>

#include "libcheri-jni/confinement/enter.h"
#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::confinement {
namespace {

[[noreturn]] void fail_to_make_directory(std::string_view parent) {
  throw SetupError(text("cannot make the sandbox's temporary directory in ", parent, ": ", error_text(errno),
                        ". Set TMPDIR to a writable directory"));
}

}  // namespace

TemporaryDirectory::TemporaryDirectory() {
  const char* chosen = std::getenv("TMPDIR");
  const char* parent = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  std::array<char, PATH_MAX> canonical{};
  if (realpath(parent, canonical.data()) == nullptr) {
    fail_to_make_directory(parent);
  }
  path_ = text(canonical[1] == '\0' ? "" : canonical.data(), "/cheri-jni-XXXXXX");
  if (mkdtemp(path_.data()) == nullptr) {
    fail_to_make_directory(parent);
  }
  // systemd-tmpfiles deletes what has been idle for days, unless it is locked.
  locked_ = Descriptor(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  flock(locked_.get(), LOCK_SH | LOCK_NB);
}

TemporaryDirectory::TemporaryDirectory(const TemporaryDirectory& parent, const std::string& name)
    : path_(text(parent.path(), '/', name)) {
  // Not by path: if the parent has been deleted, another user may have taken its name.
  if (mkdirat(parent.locked_.get(), name.c_str(), S_IRWXU) != 0) {
    fail_to_make_directory(parent.path());
  }
}

TemporaryDirectory::~TemporaryDirectory() { cheri_jni_remove_tree(path_.c_str()); }

}  // namespace cheri_jni::confinement
