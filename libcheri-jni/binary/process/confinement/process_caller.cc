#include "libcheri-jni/binary/process/confinement/process_caller.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "libcheri-jni/setup_failure.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/kernel_facts.h"
#include "libcheri-jni/system/io/standard_streams.h"

namespace cheri_jni::confinement {

using system_calls::checked;
using system_calls::OpenFile;
using system_calls::require;

ConfinedProcess::ConfinedProcess(const Authority& authority, pid_t process)
    : id_(process),
      may_read_input_(authority.is_learning() || system_calls::is_input_granted(authority)),
      numbers_(authority.policy().name, process),
      directory_(open(text("/proc/", process).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)),
      memory_(directory_.is_open() ? openat(directory_.get(), "mem", O_RDWR | O_CLOEXEC) : -1) {
  if (!memory_.is_open()) {
    fail_setup(text("cannot supervise the sandbox's process through /proc/", process, "/mem"),
               errno == EACCES || errno == EPERM ? ". kernel.yama.ptrace_scope must be 0 or 1" : "");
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
std::shared_ptr<OpenFile> ConfinedProcess::pin_file(system_calls::GuestDescriptor number) {
  const std::string path = numbers_.stream(number) ? "/dev/null" : text("fd/", number.unchecked());
  Descriptor pinned(openat(directory_.get(), path.c_str(), O_PATH | O_CLOEXEC));
  require(pinned.is_open(), errno == ENOENT ? EBADF : errno);
  return std::make_shared<OpenFile>(std::move(pinned), false);
}

std::shared_ptr<OpenFile> ConfinedProcess::borrow_socket(system_calls::GuestDescriptor number) {
  require(S_ISSOCK(pin_file(number)->status().st_mode), ENOTSOCK);
  const Descriptor handle(static_cast<int>(checked(syscall(SYS_pidfd_open, id_, 0))));
  checked(faccessat(directory_.get(), "task", F_OK, 0));  // It still lives, so the ID was not another's.
  auto share = system_calls::DescriptorShare::take();
  Descriptor copy(static_cast<int>(syscall(SYS_pidfd_getfd, handle.get(), number.unchecked(), 0)));
  if (!copy.is_open() && (errno == EPERM || errno == ENOSYS)) {
    system_calls::refuse("use the network while the JVM is refused pidfd_getfd, as by a container's filter", EPERM);
  }
  checked(copy.get());
  auto socket = std::make_shared<OpenFile>(std::move(copy), false, std::move(share));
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

bool ConfinedProcess::is_blocking(system_calls::GuestDescriptor number) const {
  const std::string facts = system_calls::read_facts(directory_.get(), text("fdinfo/", number.unchecked()));
  return (system_calls::number_after("flags:", facts, 8).value_or(0) & O_NONBLOCK) == 0;
}

int ProcessCaller::add(DescriptorNumbers::Stream stream, const std::function<void(int number)>& fill) {
  const int number = process_.numbers().reserve(GuestInteger<int>(0), stream);
  try {
    fill(number);
  } catch (...) {
    process_.numbers().release(number, number);
    throw;
  }
  return number;
}

int ProcessCaller::install(Descriptor descriptor, int flags) {
  return add(std::nullopt, [&](int number) { copy_to_process(descriptor.get(), number, flags); });
}

int ProcessCaller::open(const system_calls::PermittedOpening& opening, int flags) {
  return add(std::nullopt, [&](int number) {
    process_.opener().run(listener_, [&] {
      const int file = open_file(opening);
      // Not a Descriptor, for the reason that `open_file` gives.
      const auto close_file = [](const int* opened) { syscall(SYS_close, *opened); };
      const std::unique_ptr<const int, decltype(close_file)> closer(&file);
      copy_to_process(file, number, flags);
    });
  });
}

int ProcessCaller::open_stream(int stream, int flags) {
  return add(stream,
             [&](int number) { stream == STDIN_FILENO ? put_input_at(number, flags) : put_null_at(number, flags); });
}

void ProcessCaller::put_null_at(int number, int flags) {
  const Descriptor null(checked(::open("/dev/null", O_RDWR | O_NONBLOCK | O_CLOEXEC)));
  copy_to_process(null.get(), number, flags);
}

// An epoll set is readable while what it watches is, and gives no way to that file. epoll refuses files that are always
// ready, as /dev/null is. So is an input that the sandbox may not read, since a read fails at once.
void ProcessCaller::put_input_at(int number, int flags) {
  const Descriptor watcher(checked(epoll_create1(EPOLL_CLOEXEC)));
  epoll_event readable{EPOLLIN, {}};
  if (!process_.may_read_input() || epoll_ctl(watcher.get(), EPOLL_CTL_ADD, STDIN_FILENO, &readable) != 0) {
    put_null_at(number, flags);
    return;
  }
  checked(fcntl(watcher.get(), F_SETFL, O_NONBLOCK));
  copy_to_process(watcher.get(), number, flags);
}

// Without SECCOMP_ADDFD_FLAG_SEND, so that our copy is closed before the sandbox goes on. Otherwise a lock could
// outlive the sandbox's own close.
void ProcessCaller::copy_to_process(int descriptor, int number, int flags) const {
  if ((flags & O_NONBLOCK) == 0) {
    checked(fcntl(descriptor, F_SETFL, checked(fcntl(descriptor, F_GETFL)) & ~O_NONBLOCK));
  }
  seccomp_notif_addfd request{};
  request.id = notification_.id;
  request.flags = SECCOMP_ADDFD_FLAG_SETFD;
  request.srcfd = descriptor;
  request.newfd = number;
  request.newfd_flags = flags & O_CLOEXEC;
  checked(TEMP_FAILURE_RETRY(ioctl(listener_, SECCOMP_IOCTL_NOTIF_ADDFD, &request)));
}

}  // namespace cheri_jni::confinement
