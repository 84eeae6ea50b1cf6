// The directories that learning and denials never propose to grant.
#pragma once

#include <string>
#include <vector>

namespace cheri_jni::policy {

// Each holds much that is no business of one library: the application itself, or everyone's files.
class BroadDirectories {
 public:
  BroadDirectories() = default;

  // `applications` are the absolute directories that the application runs from and is configured in.
  explicit BroadDirectories(const std::vector<std::string>& applications);

  // `directory` has no links. It need not exist.
  [[nodiscard]] bool contains(const std::string& directory) const;

 private:
  std::vector<std::string> innermost_;  // These and all above them.
};

}  // namespace cheri_jni::policy
