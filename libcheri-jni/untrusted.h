// Values that come from a sandbox.
#pragma once

#include <cstdint>

namespace cheri_jni {

using Word = std::uint64_t;

// A word that a sandbox claims is a T. It converts to nothing, so a forgotten check is a compile error.
template <typename T>
class Untrusted {
 public:
  constexpr explicit Untrusted(Word word) : word_(word) {}

  [[nodiscard]] constexpr bool is_null() const { return word_ == 0; }

  // For the code that does the checking.
  [[nodiscard]] constexpr Word unchecked() const { return word_; }

 private:
  Word word_;
};

// An address in the sandbox's own terms. Only its Guest can follow one.
using GuestPointer = Untrusted<void*>;

}  // namespace cheri_jni
