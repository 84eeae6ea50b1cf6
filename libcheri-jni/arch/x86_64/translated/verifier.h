// Checks a block of translated code before it can run.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace cheri_jni::translator {

struct Verdict {
  enum Mark : std::uint8_t {
    kTarget = 1,        // Any code may branch here.
    kDisplacement = 2,  // A branch's four bytes start here, and may be changed to name any target.
  };

  const char* objection;                // Null if the block is safe.
  std::uint32_t offset;                 // Of the instruction objected to.
  std::span<const std::uint8_t> marks;  // One for each byte. They last until the next check.
};

class Verifier {
 public:
  // `slots` is the offset of Slots from the base of fs. `has_gs` says that the gates put the guest's base in gs.
  Verifier(std::int32_t slots, bool has_gs);
  ~Verifier();

  // `origin` is where in its cache the block will be.
  [[nodiscard]] Verdict check(std::span<const std::uint8_t> block, std::uint32_t origin);

 private:
  class Checker;
  std::unique_ptr<Checker> checker_;
};

}  // namespace cheri_jni::translator
