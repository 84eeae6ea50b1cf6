#include "libcheri-jni/confinement/process_caller.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::confinement {

using system_calls::checked;
using system_calls::OpenFile;
using system_calls::require;

ConfinedProcess::ConfinedProcess(pid_t process)
    : handle_(static_cast<int>(syscall(SYS_pidfd_open, process, 0))),
      directory_(handle_.is_open() ? open(text("/proc/", process).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC) : -1),
      memory_(directory_.is_open() ? openat(directory_.get(), "mem", O_RDWR | O_CLOEXEC) : -1) {
  if (!memory_.is_open()) {
    const int cause = errno;
    throw SetupError(text("cannot supervise the sandbox's process through /proc/", process, "/mem: ", error_text(cause),
                          cause == EACCES || cause == EPERM ? ". kernel.yama.ptrace_scope must be 0 or 1" : ""));
  }
}

// The kernel checks the range against the process's mappings, and the JVM maps none of it.
void ConfinedProcess::read(GuestPointer from, std::span<std::byte> to) {
  require(pread(memory_.get(), to.data(), to.size(), static_cast<off_t>(from.unchecked())) == std::ssize(to), EFAULT);
}

// procfs overrides the protection of private pages, which are the sandbox's own, but never that of shared ones.
void ConfinedProcess::write(GuestPointer to, std::span<const std::byte> from) {
  require(pwrite(memory_.get(), from.data(), from.size(), static_cast<off_t>(to.unchecked())) == std::ssize(from),
          EFAULT);
}

std::optional<std::string> ConfinedProcess::read_string(GuestPointer from, std::size_t limit) {
  constexpr std::size_t kStep = 512;  // Divides a page, so no read runs into one that the string does not touch.
  std::string result;
  while (result.size() <= limit) {
    const std::size_t start = result.size();
    const Word address = from.unchecked() + start;
    result.resize(start + kStep - address % kStep);
    read(GuestPointer(address), std::as_writable_bytes(std::span(result)).subspan(start));
    if (const std::size_t end = result.find('\0', start); end <= limit) {
      result.resize(end);
      return result;
    }
  }
  return std::nullopt;
}

// Unlike a copy of the descriptor, this needs no pidfd_getfd, which container runtimes refuse.
std::shared_ptr<OpenFile> ConfinedProcess::pin_file(int number) {
  Descriptor pinned(openat(directory_.get(), text("fd/", number).c_str(), O_PATH | O_CLOEXEC));
  require(pinned.is_open(), errno == ENOENT ? EBADF : errno);
  return std::make_shared<OpenFile>(std::move(pinned), false);
}

std::shared_ptr<OpenFile> ConfinedProcess::borrow_socket(int number) {
  Descriptor copy(static_cast<int>(checked(syscall(SYS_pidfd_getfd, handle_.get(), number, 0))));
  auto socket = std::make_shared<OpenFile>(std::move(copy), false);
  require(S_ISSOCK(socket->status().st_mode), ENOTSOCK);
  const std::lock_guard lock(mutex_);
  std::erase_if(borrowed_, [](const auto& earlier) { return earlier.expired(); });
  borrowed_.push_back(socket);
  return socket;
}

void ConfinedProcess::shut_down_borrowed_sockets() {
  const std::lock_guard lock(mutex_);
  for (const auto& borrowed : borrowed_) {
    if (const auto socket = borrowed.lock()) {
      shutdown(socket->get(), SHUT_RDWR);
    }
  }
}

std::size_t ConfinedProcess::thread_count() const {
  struct stat status{};
  checked(fstatat(directory_.get(), "task", &status, 0));
  return status.st_nlink - 2;
}

// Without SECCOMP_ADDFD_FLAG_SEND, so that our copy is closed before the sandbox goes on. Otherwise a lock could
// outlive the sandbox's own close.
int ProcessCaller::install(Descriptor descriptor, int flags) {
  if ((flags & O_NONBLOCK) == 0) {
    checked(fcntl(descriptor.get(), F_SETFL, checked(fcntl(descriptor.get(), F_GETFL)) & ~O_NONBLOCK));
  }
  seccomp_notif_addfd request{};
  request.id = notification_.id;
  request.srcfd = descriptor.get();
  request.newfd_flags = flags & O_CLOEXEC;
  return static_cast<int>(checked(TEMP_FAILURE_RETRY(ioctl(listener_, SECCOMP_IOCTL_NOTIF_ADDFD, &request))));
}

}  // namespace cheri_jni::confinement
