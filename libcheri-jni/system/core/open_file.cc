#include "libcheri-jni/system/core/open_file.h"

#include "libcheri-jni/system/core/call_error.h"
#include "libcheri-jni/system/core/jvm_locks.h"

namespace cheri_jni::system_calls {

OpenFile::OpenFile(Descriptor descriptor, DescriptorShare share, bool is_javas)
    : descriptor_(std::move(descriptor)), share_(std::move(share)), is_javas_(is_javas) {
  const struct stat found = status();
  if (S_ISREG(found.st_mode) || S_ISDIR(found.st_mode)) {
    kind_ = Kind::kStored;
  } else if (S_ISSOCK(found.st_mode)) {
    kind_ = Kind::kSocket;
  }
  identity_ = {found.st_dev, found.st_ino};
}

OpenFile::~OpenFile() {
  if (kind_ == Kind::kStored && keeps_jvm_locks_) {
    close_keeping_jvm_locks(std::move(descriptor_), std::move(share_), is_javas_);
  }
}

struct stat OpenFile::status() const {
  struct stat result{};
  checked(fstat(underlying(), &result));
  return result;
}

int OpenFile::socket() const {
  if (is_standard_stream() && S_ISSOCK(status().st_mode)) {
    refuse("use a standard stream as a socket", ENOTSOCK);
  }
  require(kind_ == Kind::kSocket, ENOTSOCK);
  return get();
}

std::shared_ptr<OpenFile> duplicate_of(const std::shared_ptr<OpenFile>& file) {
  if (file->is_standard_stream()) {
    return file;
  }
  auto share = DescriptorShare::take();
  return std::make_shared<OpenFile>(duplicate_from(file->get(), 0), std::move(share), file->is_javas());
}

}  // namespace cheri_jni::system_calls
