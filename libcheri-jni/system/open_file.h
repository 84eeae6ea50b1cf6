// What a sandbox's descriptor names.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <cstdint>
#include <utility>

#include "libcheri-jni/support/descriptor.h"

namespace cheri_jni::system_calls {

// Calls in progress share it, so closing a descriptor cannot make them act on a number that the JVM has reused.
class OpenFile {
 public:
  enum class Kind : std::uint8_t {
    kStored,  // A regular file or a directory: always ready.
    kPolled,  // A pipe, a socket or a device.
    // These have no descriptor, so that no call but write can reach the JVM's own streams.
    kStandardInput,
    kStandardOutput,
    kStandardError,
  };
  using Identity = std::pair<dev_t, ino_t>;

  // Throws ENFILE once all sandboxes together hold half of the descriptors that the JVM may have.
  OpenFile(Descriptor descriptor, bool emulates_blocking);
  explicit OpenFile(Kind standard_stream) : kind_(standard_stream) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile();

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool is_standard_stream() const { return !descriptor_.is_open(); }
  [[nodiscard]] int get() const { return descriptor_.get(); }
  [[nodiscard]] Identity identity() const { return identity_; }
  [[nodiscard]] struct stat status() const;

  // The host's descriptor never blocks, so that a wait can be cancelled. This says whether the sandbox thinks it does.
  [[nodiscard]] bool emulates_blocking() const { return emulates_blocking_; }
  void set_emulates_blocking(bool value) { emulates_blocking_ = value; }

 private:
  Descriptor descriptor_;
  Kind kind_;
  Identity identity_;
  std::atomic<bool> emulates_blocking_ = true;
};

}  // namespace cheri_jni::system_calls
