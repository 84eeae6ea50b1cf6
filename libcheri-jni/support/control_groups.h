// The limits of the JVM's control group and those above it, in either version of control groups.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cheri_jni {

// Tests describe machines other than this one.
struct ControlGroups {
  std::string membership = "/proc/self/cgroup";
  std::string mount = "/sys/fs/cgroup";

  // The directories of those that have this file of `controller`'s.
  [[nodiscard]] std::vector<std::string> having(std::string_view controller, std::string_view file) const;
};

// The memory that the JVM, its sandboxes and the rest of their container have between them.
class MemoryBudget {
 public:
  explicit MemoryBudget(const ControlGroups& groups = {});

  static constexpr std::uint64_t kUnlimited = UINT64_MAX;

  [[nodiscard]] std::uint64_t limit() const;

  // Of the group that has least left. The page cache counts as free, since the kernel drops it before it kills.
  struct Room {
    std::uint64_t limit = kUnlimited;
    std::uint64_t left = kUnlimited;
  };
  [[nodiscard]] Room room() const;

 private:
  std::vector<std::string> limit_files_;
};

}  // namespace cheri_jni
