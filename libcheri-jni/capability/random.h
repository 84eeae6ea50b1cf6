// Numbers that make stray pointers unlikely to mean anything. No guarantee rests on their being secret.
#pragma once

#include <sys/random.h>

#include <cstdint>

namespace cheri_jni::capability {

inline std::uint32_t random_number() {
  std::uint32_t number = 0;
  return getrandom(&number, sizeof(number), GRND_NONBLOCK) > 0 ? number : 0;
}

}  // namespace cheri_jni::capability
