// What a sandbox's descriptor names.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/system/core/jvm_descriptors.h"

namespace cheri_jni::system_calls {

// It has a descriptor whose number only the host knows. Calls in progress share it, so no close, by the sandbox or by
// Java, can make them act on a number that the JVM has reused.
class OpenFile {
 public:
  enum class Kind : std::uint8_t {
    kStored,          // A regular file or a directory, which never waits for a peer.
    kSocket,          //
    kOther,           // A pipe, a device, an event counter or the like.
    kStandardStream,  // It has no descriptor, so that only calls which ask for `underlying` reach the JVM's own.
  };
  using Identity = std::pair<dev_t, ino_t>;

  // For a file that Java may have locked, take the share before opening it: a refusal would close the file.
  explicit OpenFile(Descriptor descriptor, DescriptorShare share = DescriptorShare::take(), bool is_javas = false);
  explicit OpenFile(int stream) : kind_(Kind::kStandardStream), stream_(stream) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile();

  // Java's locks on the file outlast this object, unless this is called: the library's own close releases them on
  // plain JNI too.
  void mark_closed_by_sandbox() { keeps_jvm_locks_ = false; }

  // Before it is shared: goes on with a duplicate of its descriptor, and gives that up.
  Descriptor exchange_descriptor(Descriptor duplicate) { return std::exchange(descriptor_, std::move(duplicate)); }

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool is_standard_stream() const { return kind_ == Kind::kStandardStream; }
  [[nodiscard]] bool is_javas() const { return is_javas_; }  // Java opened it.
  [[nodiscard]] int stream() const { return stream_; }       // The JVM's number for it, or -1.
  [[nodiscard]] int get() const { return descriptor_.get(); }
  [[nodiscard]] Identity identity() const { return identity_; }
  [[nodiscard]] struct stat status() const;

  // `get`, or the JVM's stream itself.
  [[nodiscard]] int underlying() const { return is_standard_stream() ? stream_ : get(); }

  // `get`, or throws ENOTSOCK.
  [[nodiscard]] int socket() const;

  // A standard stream's own flags stay as they are, whatever the sandbox sets.
  [[nodiscard]] bool stream_blocks() const { return stream_blocks_; }
  void set_stream_blocks(bool value) { stream_blocks_ = value; }

 private:
  Descriptor descriptor_;
  DescriptorShare share_;
  Kind kind_ = Kind::kOther;
  int stream_ = -1;
  bool is_javas_ = false;
  bool keeps_jvm_locks_ = true;
  Identity identity_;
  std::atomic<bool> stream_blocks_ = true;
};

// As dup, for a new number of the sandbox's. Throws CallError.
std::shared_ptr<OpenFile> duplicate_of(const std::shared_ptr<OpenFile>& file);

}  // namespace cheri_jni::system_calls
