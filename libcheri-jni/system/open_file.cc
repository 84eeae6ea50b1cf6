#include "libcheri-jni/system/open_file.h"

#include <sys/resource.h>

#include "libcheri-jni/system/caller.h"

namespace cheri_jni::system_calls {
namespace {

std::atomic<rlim_t> open_file_count = 0;

}  // namespace

OpenFile::OpenFile(Descriptor descriptor, bool emulates_blocking)
    : descriptor_(std::move(descriptor)), emulates_blocking_(emulates_blocking) {
  const struct stat found = status();
  kind_ = S_ISREG(found.st_mode) || S_ISDIR(found.st_mode) ? Kind::kStored : Kind::kPolled;
  identity_ = {found.st_dev, found.st_ino};

  rlimit limit{};
  checked(getrlimit(RLIMIT_NOFILE, &limit));
  if (++open_file_count > limit.rlim_cur / 2) {
    --open_file_count;
    throw CallError{ENFILE};
  }
}

OpenFile::~OpenFile() {
  if (descriptor_.is_open()) {
    --open_file_count;
  }
}

struct stat OpenFile::status() const {
  struct stat result{};
  if (is_standard_stream()) {
    result.st_mode = S_IFCHR | S_IRUSR | S_IWUSR;
    result.st_nlink = 1;
    result.st_blksize = 1024;
  } else {
    checked(fstat(get(), &result));
  }
  return result;
}

}  // namespace cheri_jni::system_calls
