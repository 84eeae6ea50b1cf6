#include "jvm/boundary/resources/paged_array.h"

#include "jvm/boundary/resources/array_transfer.h"

namespace cheri_jni::boundary {
namespace {

// A library may hand the array to threads of its own that never attach.
class BriefAttachment {
 public:
  BriefAttachment() : env_(current_environment()), is_own_(env_ == nullptr) {
    if (is_own_ && jvm.machine->AttachCurrentThreadAsDaemon(reinterpret_cast<void**>(&env_), nullptr) != JNI_OK) {
      fail(Reason::kLimitExceeded, "the JVM cannot attach a thread to read an array for one of the library's");
    }
  }
  BriefAttachment(const BriefAttachment&) = delete;
  ~BriefAttachment() {
    if (is_own_) {
      jvm.machine->DetachCurrentThread();
    }
  }

  [[nodiscard]] JNIEnv* env() const { return env_; }

 private:
  JNIEnv* env_;
  const bool is_own_;
};

}  // namespace

// The original is read from the array, never from memory that the sandbox can change.
void PagedArray::fill(std::size_t offset, SharedBytes to) {
  const BriefAttachment attachment;
  const ExceptionSetAside set_aside(attachment.env());
  const std::lock_guard lock(mutex_);
  if (is_closed_) {
    fail(Reason::kUseAfterFree, "access to a ", facts_of(element_).name, "[] that has been released or revoked");
  }
  const std::size_t element_size = facts_of(element_).size;
  Piece piece{offset, to.size(), std::make_unique_for_overwrite<std::byte[]>(to.size())};
  read_elements(attachment.env(), static_cast<jarray>(array_.get()), element_,
                static_cast<jsize>(offset / element_size), static_cast<jsize>(to.size() / element_size),
                piece.original.get());
  refresh(to, piece.original.get());
  pieces_.push_back(std::move(piece));
}

void PagedArray::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
}

void PagedArray::write_back(JNIEnv* env, SharedBytes copy) {
  const std::lock_guard lock(mutex_);
  for (const Piece& piece : pieces_) {
    write_changes(env, static_cast<jarray>(array_.get()), element_, piece.offset,
                  copy.subspan(piece.offset, piece.size), piece.original.get());
  }
}

void PagedArray::read_again(JNIEnv* env, SharedBytes copy) {
  const std::lock_guard lock(mutex_);
  for (const Piece& piece : pieces_) {
    read_changes(env, static_cast<jarray>(array_.get()), piece.offset, copy.subspan(piece.offset, piece.size),
                 piece.original.get());
  }
}

}  // namespace cheri_jni::boundary
