// What a sandbox's descriptor names.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <cstdint>
#include <utility>

#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/system/core/jvm_descriptors.h"

namespace cheri_jni::system_calls {

// Calls in progress share it, so closing a descriptor cannot make them act on a number that the JVM has reused.
class OpenFile {
 public:
  enum class Kind : std::uint8_t {
    kStored,          // A regular file or a directory: always ready.
    kPolled,          // A pipe, a socket or a device.
    kStandardStream,  // It has no descriptor, so that only read, write and fsync can reach the JVM's own.
  };
  using Identity = std::pair<dev_t, ino_t>;

  // For a file that Java may have locked, take the share before opening it: a refusal would close the file.
  OpenFile(Descriptor descriptor, bool emulates_blocking, DescriptorShare share = DescriptorShare::take());
  explicit OpenFile(int stream) : kind_(Kind::kStandardStream), stream_(stream) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile();

  // Java's locks on the file outlast this object, unless this is called: the library's own close releases them on
  // plain JNI too.
  void mark_closed_by_sandbox() { keeps_jvm_locks_ = false; }

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool is_standard_stream() const { return kind_ == Kind::kStandardStream; }
  [[nodiscard]] int stream() const { return stream_; }  // The JVM's number for it, or -1.
  [[nodiscard]] int get() const { return descriptor_.get(); }
  [[nodiscard]] Identity identity() const { return identity_; }
  [[nodiscard]] struct stat status() const;

  // The host's descriptor never blocks, so that a wait can be cancelled. This says whether the sandbox thinks it does.
  [[nodiscard]] bool emulates_blocking() const { return emulates_blocking_; }
  void set_emulates_blocking(bool value) { emulates_blocking_ = value; }

 private:
  Descriptor descriptor_;
  DescriptorShare share_;
  Kind kind_ = Kind::kPolled;
  int stream_ = -1;
  bool keeps_jvm_locks_ = true;
  Identity identity_;
  std::atomic<bool> emulates_blocking_ = true;
};

}  // namespace cheri_jni::system_calls
