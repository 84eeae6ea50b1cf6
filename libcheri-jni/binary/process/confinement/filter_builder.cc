#include "libcheri-jni/binary/process/confinement/filter_builder.h"

#include <sys/mman.h>

#include <cerrno>

#include "libcheri-jni/setup_failure.h"
#include "libcheri-jni/support/descriptor.h"

namespace cheri_jni::confinement {
namespace {

void check_libseccomp(int result) {
  if (result < 0) {
    errno = -result;
    fail_setup("cannot build the seccomp filter");
  }
}

}  // namespace

FilterBuilder::FilterBuilder() : context_(seccomp_init(SCMP_ACT_NOTIFY), seccomp_release) {
  check_libseccomp(context_ == nullptr ? -EOPNOTSUPP : 0);
  // The 32-bit and x32 entry points number their calls differently, so no rule would mean what it says.
  check_libseccomp(seccomp_attr_set(context_.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS));
}

void FilterBuilder::add(std::uint32_t action, int call, std::initializer_list<Condition> conditions) {
  check_libseccomp(seccomp_rule_add_exact_array(context_.get(), action, call, conditions.size(), conditions.begin()));
  // The kernel caches the verdict of calls that are always allowed, so the others come first.
  check_libseccomp(seccomp_syscall_priority(context_.get(), call, std::empty(conditions) ? 0 : 1));
}

void FilterBuilder::allow(std::initializer_list<int> calls) {
  for (const int call : calls) {
    add(SCMP_ACT_ALLOW, call, {});
  }
}

void FilterBuilder::allow_if(int call, std::initializer_list<Condition> conditions) {
  add(SCMP_ACT_ALLOW, call, conditions);
}

void FilterBuilder::allow_values(int call, unsigned argument, std::initializer_list<std::uint32_t> values) {
  for (const std::uint32_t value : values) {
    allow_if(call, {equals(argument, value)});
  }
}

void FilterBuilder::fail(std::initializer_list<int> calls, int error_number) {
  for (const int call : calls) {
    add(SCMP_ACT_ERRNO(error_number), call, {});
  }
}

std::vector<sock_filter> FilterBuilder::compile() const {
  const Descriptor file(memfd_create("filter", MFD_CLOEXEC));
  check_libseccomp(file.is_open() ? seccomp_export_bpf(context_.get(), file.get()) : -errno);
  const off_t size = lseek(file.get(), 0, SEEK_END);
  check_libseccomp(size > 0 ? 0 : -EIO);
  std::vector<sock_filter> program(size / sizeof(sock_filter));
  check_libseccomp(pread(file.get(), program.data(), program.size() * sizeof(sock_filter), 0) == size ? 0 : -EIO);
  return program;
}

}  // namespace cheri_jni::confinement
