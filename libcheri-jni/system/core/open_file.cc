#include "libcheri-jni/system/core/open_file.h"

#include "libcheri-jni/system/core/call_error.h"
#include "libcheri-jni/system/core/jvm_locks.h"

namespace cheri_jni::system_calls {

OpenFile::OpenFile(Descriptor descriptor, bool emulates_blocking, DescriptorShare share)
    : descriptor_(std::move(descriptor)), share_(std::move(share)), emulates_blocking_(emulates_blocking) {
  const struct stat found = status();
  kind_ = S_ISREG(found.st_mode) || S_ISDIR(found.st_mode) ? Kind::kStored : Kind::kPolled;
  identity_ = {found.st_dev, found.st_ino};
}

OpenFile::~OpenFile() {
  if (kind_ == Kind::kStored && keeps_jvm_locks_) {
    close_keeping_jvm_locks(std::move(descriptor_), std::move(share_));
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
