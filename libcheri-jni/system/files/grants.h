// Sets of paths that may be read or written.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cheri_jni::system_calls {

// Each includes those before it.
enum class Access : std::uint8_t {
  kLook,  // Metadata and link targets, but no contents.
  kRead,
  kWrite,
};

// Queries take canonical paths.
class Grants {
 public:
  // Resolves the links in `path` now. It need not exist, and may have placeholders.
  void add(const std::string& path, Access access);

  [[nodiscard]] bool covers(std::string_view path, Access access) const;

  // Whether a grant is for this very path.
  [[nodiscard]] bool names(std::string_view path, Access access) const;

  // Whether the way to a grant passes through or ends at `path`: as an ancestor, or as a link.
  [[nodiscard]] bool leads_through(std::string_view path, Access access = Access::kLook) const;

 private:
  struct Grant {
    std::string root;
    Access access;
    std::vector<std::string> links;
  };

  std::vector<Grant> grants_;
};

}  // namespace cheri_jni::system_calls
