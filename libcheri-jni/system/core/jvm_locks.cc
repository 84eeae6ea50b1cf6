#include "libcheri-jni/system/core/jvm_locks.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <list>
#include <mutex>
#include <string>

#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/call_error.h"

namespace cheri_jni::system_calls {
namespace {

struct KeptFile {
  Descriptor file;
  DescriptorShare share;
};

// Sandboxes may still run while the process exits.
[[clang::no_destroy]] std::mutex kept_mutex;
[[clang::no_destroy]] std::list<KeptFile> kept_files;

// Its lines are like "1: POSIX  ADVISORY  WRITE 1234 08:01:5678 0 EOF", with the process and the inode.
bool is_in_kernels_list(int file) {
  struct stat status{};
  fstat(file, &status);
  const std::string process = text(' ', getpid(), ' ');
  const std::string inode = text(':', status.st_ino, ' ');
  std::ifstream locks("/proc/locks");
  for (std::string line; std::getline(locks, line);) {
    if (line.find(": POSIX ") != std::string::npos && line.find(process) != std::string::npos &&
        line.find(inode) != std::string::npos) {
      return true;
    }
  }
  return !locks.eof();
}

}  // namespace

// The query names one lock only, and another owner's may hide the JVM's.
bool is_locked_by_jvm(int file) {
  struct flock found = {F_WRLCK, SEEK_SET, 0, 0, 0};
  return fcntl(file, F_OFD_GETLK, &found) == 0 && found.l_type != F_UNLCK &&
         (found.l_pid == getpid() || is_in_kernels_list(file));
}

bool is_taken_by_jvm(pid_t owner, bool covers) {
  if (owner == getpid() && !covers) {
    refuse("take a lock that overlaps one of Java's, and is wider or stronger", EAGAIN);
  }
  return owner == getpid();
}

void close_keeping_jvm_locks(Descriptor file, DescriptorShare share, bool is_javas) noexcept {
  std::list<KeptFile> files;  // Closing can block, so the mutex is not held for that.
  {
    const std::lock_guard lock(kept_mutex);
    files.swap(kept_files);
  }
  files.remove_if([](KeptFile& kept) {
    if (!is_locked_by_jvm(kept.file.get())) {
      kept.file = Descriptor();
    }
    return !kept.file.is_open();
  });
  if (is_locked_by_jvm(file.get())) {
    if (!is_javas) {
      const struct flock everything = {F_UNLCK, SEEK_SET, 0, 0, 0};
      fcntl(file.get(), F_OFD_SETLK, &everything);
      flock(file.get(), LOCK_UN);
    }
    files.push_back({std::move(file), std::move(share)});
  }
  file = Descriptor();
  const std::lock_guard lock(kept_mutex);
  kept_files.splice(kept_files.end(), files);
}

Descriptor take_kept_duplicate(int number) {
  const std::lock_guard lock(kept_mutex);
  const auto found =
      std::ranges::find_if(kept_files, [&](const KeptFile& kept) { return is_duplicate(kept.file.get(), number); });
  if (found == kept_files.end()) {
    return {};
  }
  Descriptor file = std::move(found->file);
  kept_files.erase(found);
  return file;
}

std::size_t count_kept_files() {
  const std::lock_guard lock(kept_mutex);
  return kept_files.size();
}

}  // namespace cheri_jni::system_calls
