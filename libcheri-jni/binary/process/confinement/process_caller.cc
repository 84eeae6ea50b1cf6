#include "libcheri-jni/binary/process/confinement/process_caller.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>

#include "libcheri-jni/abi/process_descriptors.h"
#include "libcheri-jni/setup_failure.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::confinement {
namespace {

using system_calls::checked;
using system_calls::OpenFile;
using system_calls::require;

// The kernel hands over no descriptor that was opened with O_PATH.
bool can_be_copied(const OpenFile& file) {
  return !file.is_standard_stream() && (fcntl(file.get(), F_GETFL) & O_PATH) == 0;
}

}  // namespace

ConfinedProcess::ConfinedProcess(pid_t process)
    : directory_(open(text("/proc/", process).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)),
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

std::size_t ConfinedProcess::thread_count() const {
  struct stat status{};
  checked(fstatat(directory_.get(), "task", &status, 0));
  return status.st_nlink - 2;
}

void ConfinedProcess::have_closed(int number) {
  siginfo_t request{};
  request.si_signo = SIGILL;
  request.si_code = SI_QUEUE;
  request.si_int = CHERI_JNI_NEXT_TO_CLOSE;
  std::unique_lock lock(mutex_);
  const auto is_closed = [&] { return std::ranges::find(to_close_, number) == to_close_.end(); };
  if (is_closed()) {
    to_close_.push_back(number);
  }
  if (syscall(SYS_pidfd_send_signal, directory_.get(), SIGILL, &request, 0) == 0 && is_responsive_) {
    is_responsive_ = has_closed_.wait_for(lock, std::chrono::seconds(2), is_closed);
  }
}

int ConfinedProcess::next_to_close(GuestInteger<int> closed) {
  const std::lock_guard lock(mutex_);
  std::erase(to_close_, closed.unchecked());
  has_closed_.notify_all();
  return to_close_.empty() ? -ENOENT : to_close_.front();
}

bool ProcessCaller::has_copy(system_calls::GuestDescriptor number) {
  const auto file = table().find(number);
  return file != nullptr && can_be_copied(*file);
}

void ProcessCaller::hand_over(std::int64_t result) {
  // A call that failed halfway has closed some again.
  std::erase_if(added_, [&](const Added& each) {
    return table().find(system_calls::GuestDescriptor(each.number)) != each.file || !can_be_copied(*each.file);
  });
  for (Added& each : added_) {
    const bool answers = &each == &added_.back() && each.number == result;
    if (!copy_to_process(each.number, each.file->get(), each.close_on_exec, answers)) {
      const int error_number = errno;
      for (const Added& lost : added_) {
        table().close(system_calls::GuestDescriptor(lost.number));
      }
      require(error_number == EBADF, error_number);
      system_calls::refuse("have a descriptor beyond its process's limit on open files", EMFILE);
    }
  }
}

void ProcessCaller::put_at(int number, int descriptor, bool close_on_exec) {
  const bool is_copied = copy_to_process(number, descriptor, close_on_exec, false);
  require(is_copied, errno);
}

bool ProcessCaller::copy_to_process(int number, int descriptor, bool close_on_exec, bool answers) const {
  seccomp_notif_addfd request{};
  request.id = notification_.id;
  request.flags = SECCOMP_ADDFD_FLAG_SETFD | (answers ? SECCOMP_ADDFD_FLAG_SEND : 0);
  request.srcfd = descriptor;
  request.newfd = number;
  request.newfd_flags = close_on_exec ? O_CLOEXEC : 0;
  return TEMP_FAILURE_RETRY(ioctl(listener_, SECCOMP_IOCTL_NOTIF_ADDFD, &request)) >= 0;
}

}  // namespace cheri_jni::confinement
