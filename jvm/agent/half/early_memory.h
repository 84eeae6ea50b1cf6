// The JVM's own buffers whose addresses a Java half took before it had a sandbox. It may go on using those bytes.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "jvm/jdk/direct_buffer.h"
#include "libcheri-jni/binary/region/lasting_region.h"

namespace cheri_jni::agent {

// The library may return any of these addresses, so they give no more than a loan of each buffer would.
class EarlyMemory {
 public:
  [[nodiscard]] bool is_empty() const { return readable_.size() == 0; }

  void add(const jdk::DirectBuffer& buffer);
  void add_all(const EarlyMemory& other);

  // Nothing unless the half has had all of these bytes, and Java has not freed them.
  [[nodiscard]] std::optional<binary::LastingRegion::Place> find(Word address, std::size_t size) const;

 private:
  struct Block {
    std::weak_ptr<jdk::DirectMemory> memory;

    bool operator==(const Block& other) const {
      return !memory.owner_before(other.memory) && !other.memory.owner_before(memory);
    }
  };
  using Ranges = binary::RangeMap<Block>;

  static void add_live(Ranges& to, const Ranges& from);

  Ranges readable_;
  Ranges writable_;
  std::size_t sweep_at_ = 0;
};

}  // namespace cheri_jni::agent
