#include "libcheri-jni/policy/learned_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <thread>

#include "libcheri-jni/policy/path.h"
#include "libcheri-jni/policy/policy_file.h"
#include "libcheri-jni/policy/policy_writer.h"
#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/support/setup_error.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::policy {
namespace {

[[noreturn]] void cannot_write(const std::string& path, std::string_view cause) {
  throw SetupError(text("cannot write the learned policy ", printable(path), ": ", cause));
}

// Empty if there is no such file yet.
std::string existing_text(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 && errno == ENOENT) {
    return "";
  }
  if (!S_ISREG(status.st_mode)) {
    cannot_write(path, "it is not a regular file");
  }
  return read_policy_text(path);
}

Settings existing_settings(const std::string& contents, const std::string& path) {
  return contents.empty() ? Settings() : parse_policy(contents, path, real_path(parent_path(path))).settings;
}

bool write_whole(int file, std::string_view contents) {
  while (!contents.empty()) {
    const ssize_t count = write(file, contents.data(), contents.size());
    if (count < 0 && errno != EINTR) {
      return false;
    }
    contents.remove_prefix(count < 0 ? 0 : count);
  }
  return fsync(file) == 0;
}

void replace_file(const std::string& path, std::string_view contents) {
  const std::string temporary = text(path, '.', getpid(), ".new");
  unlink(temporary.c_str());
  const Descriptor file(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  struct stat old{};
  if (!file.is_open() || (stat(path.c_str(), &old) == 0 && fchmod(file.get(), old.st_mode & ACCESSPERMS) != 0) ||
      !write_whole(file.get(), contents) || std::rename(temporary.c_str(), path.c_str()) != 0) {
    const int error = errno;
    unlink(temporary.c_str());
    cannot_write(path, error_text(error));
  }
}

// The lock is on the directory, because the file itself is replaced. Anyone may hold it for good, a sandbox included,
// so the wait is bounded. Without the lock, the update is still atomic.
Descriptor lock_directory_of(const std::string& path) {
  constexpr int kAttempts = 200;
  Descriptor directory(open(parent_path(path).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for (int attempt = 1; flock(directory.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; ++attempt) {
    if (attempt == kAttempts) {
      log_line(
          text("the directory of ", printable(path), " stays locked. What another JVM learns just now may be lost."));
      break;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return directory;
}

}  // namespace

void check_learned_file(const std::string& path) {
  if (access(parent_path(real_path(path)).c_str(), W_OK | X_OK) != 0) {
    cannot_write(path, error_text(errno));
  }
  existing_settings(existing_text(path), path);
}

void update_learned_file(const std::string& path, const std::function<Settings(const Settings&)>& additions) {
  const std::string target = real_path(path);
  const Descriptor lock = lock_directory_of(target);
  const std::string contents = existing_text(path);
  std::string updated;
  try {
    updated = add_to_policy(contents, additions(existing_settings(contents, path)), path, real_path(parent_path(path)));
  } catch (const SetupError& error) {
    cannot_write(path, error.what());
  }
  if (updated != contents) {
    replace_file(target, updated);
  }
}

}  // namespace cheri_jni::policy
