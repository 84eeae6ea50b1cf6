// The memory of a direct buffer, made so that a binary sandbox can be lent the very same pages.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "libcheri-jni/binary/region/truncation.h"
#include "libcheri-jni/support/descriptor.h"

namespace cheri_jni::binary {

// A file in memory that holds this one buffer and nothing else. The buffer lies at the end, so that an overrun soon
// leaves the file. The file cannot grow, and it is emptied when the buffer is freed: a sandbox that still has it then
// has nothing. Thread-safe.
class ShareableMemory {
 public:
  // Each takes one of the JVM's descriptors and mappings, so this gives null when there are many, or on any failure.
  // The bytes are not cleared.
  static std::shared_ptr<ShareableMemory> allocate(std::size_t size);

  // Whether that is likely to succeed. Costs next to nothing.
  static bool is_available(std::size_t size);

  struct Pages {
    std::span<std::byte> bytes;
    Descriptor file;
  };
  ShareableMemory(Pages pages, std::size_t size);
  ShareableMemory(const ShareableMemory&) = delete;
  ShareableMemory& operator=(const ShareableMemory&) = delete;
  ~ShareableMemory();

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

  // A new descriptor for a sandbox, with no more than these rights. It is not open if that cannot be done. The calling
  // thread may have a descriptor table of its own. Bytes after the first `used` are only padding.
  Descriptor open(bool writable, std::size_t used);

  // Whether the kernel confirms that nothing from `open` is left: no descriptor, and no mapping.
  [[nodiscard]] bool is_closed_by_all();

  // Gives the offset from `bytes` of a byte just outside them that has been written, if any, and repairs it.
  std::optional<std::ptrdiff_t> find_overrun();

 private:
  [[nodiscard]] Descriptor reopen(int access) const;
  [[nodiscard]] std::array<std::span<std::byte>, 2> margins() const;

  Pages pages_;
  const std::span<std::byte> bytes_;
  std::mutex mutex_;
  std::size_t used_ = 0;
  std::shared_ptr<TruncationWatch> watch_;  // Null until it is first opened.
};

// What stands next to lent bytes, so that a write there is noticed. It is not zero, 0xFF or ASCII, which are what
// overruns mostly write.
inline constexpr std::byte kFiller{0xA7};

}  // namespace cheri_jni::binary
