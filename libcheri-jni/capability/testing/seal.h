// Making altered .sandbox bytes pass the header's checks, so that the checks behind those are reached.
#pragma once

#include <cstring>
#include <span>

#include "libcheri-jni/abi/sandbox_file.h"

namespace cheri_jni::capability::testing {

// `bytes` holds a whole header at least.
inline void seal(std::span<std::byte> bytes) {
  abi::Header header{};
  std::memcpy(&header, bytes.data(), sizeof(header));
  header.file_size = bytes.size();
  header.checksum = abi::checksum(bytes.subspan(sizeof(header)));
  std::memcpy(bytes.data(), &header, sizeof(header));
}

}  // namespace cheri_jni::capability::testing
