#include "libcheri-jni/system/descriptors/java_descriptors.h"

#include <fcntl.h>

#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/jvm_locks.h"
#include "libcheri-jni/system/descriptors/retired_numbers.h"
#include "libcheri-jni/system/io/endpoint_policy.h"

namespace cheri_jni::system_calls {
namespace {

// One wording for all numbers, as a loop over every descriptor would otherwise use up the log's budget.
[[noreturn]] void refuse_internal_number() {
  refuse("use a descriptor that belongs to the JVM or to another sandbox", EBADF);
}

// Java's streams, channels and sockets are opened without close-on-exec. HotSpot's own files, and every descriptor that
// cheri-jni holds, have it.
void check_is_javas(int number) {
  const int flags = number > STDERR_FILENO ? fcntl(number, F_GETFD) : -1;
  require(flags >= 0, EBADF);
  if (flags != 0 && is_retired_number(number)) {
    refuse("use a descriptor of an instance that has ended", EBADF);
  }
  if (flags != 0) {
    refuse_internal_number();
  }
}

// Moving the position in an archive would change which bytes the JVM takes for a class.
bool may_hold_classes(std::string_view path) {
  return path.ends_with(".jar") || path.ends_with(".war") || path.ends_with(".jmod") || path.ends_with("/lib/modules");
}

// Pipes, selectors and the like have no name that a policy could grant. A translated sandbox may open some of the JVM's
// entries in /proc, but gets made-up ones.
std::string grantable_path(const OpenFile& pinned) {
  constexpr std::string_view kDeleted = " (deleted)";
  std::string path = path_of(pinned.get());
  if (path.ends_with(kDeleted) && pinned.status().st_nlink == 0) {
    path.resize(path.size() - kDeleted.size());
  }
  if (!path.starts_with('/') || path.starts_with("/memfd:") || may_hold_classes(path) ||
      is_within(path, text("/proc/", getpid()))) {
    refuse_internal_number();
  }
  return path;
}

}  // namespace

// Java can put another file at the number at any moment. So the file is pinned, then checked, and a duplicate counts
// only if it is of that file, and open for no more. A stored file is not duplicated before the check, since closing the
// duplicate could release Java's locks.
std::shared_ptr<OpenFile> borrow_from_java(Authority& authority, FileSystem& files, Caller& caller,
                                           GuestDescriptor wanted, Borrowing purpose) {
  const int number = wanted.unchecked();
  check_is_javas(number);
  Descriptor place(open(alias_of(number).c_str(), O_PATH | O_CLOEXEC));
  require(place.is_open(), errno == ENOENT ? EBADF : errno);
  const OpenFile pinned(std::move(place));
  const int mode = fcntl(number, F_GETFL) & O_ACCMODE;
  const bool is_socket = pinned.kind() == OpenFile::Kind::kSocket;
  if (!is_socket) {
    static_cast<void>(files.policy().permit_opened(caller, pinned.get(), grantable_path(pinned),
                                                   purpose == Borrowing::kToUse ? mode : O_RDONLY));
  }
  auto share = DescriptorShare::take();
  Descriptor duplicate = take_kept_duplicate(number);
  auto file = std::make_shared<OpenFile>(duplicate.is_open() ? std::move(duplicate) : duplicate_from(number, 0),
                                         std::move(share), true);
  check_is_javas(number);
  require(is_duplicate(file->get(), number) && file->identity() == pinned.identity() &&
              (fcntl(file->get(), F_GETFL) & O_ACCMODE) == mode,
          EBADF);
  if (is_socket) {
    static_cast<void>(EndpointPolicy(authority, files, caller, *file).permit_javas_socket());
  }
  return file;
}

void refuse_unheld_number(GuestDescriptor number, const char* action) {
  check_is_javas(number.unchecked());
  refuse(action, EBADF);
}

}  // namespace cheri_jni::system_calls
