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

  // Those that lead through a link, as they would be if they were added now.
  [[nodiscard]] Grants through_present_links() const;

  [[nodiscard]] bool covers(std::string_view path, Access access) const;

  // Whether a grant is for this very path.
  [[nodiscard]] bool names(std::string_view path, Access access) const;

  // Whether the way to a grant passes through or ends at `path`: as an ancestor, or as a link.
  [[nodiscard]] bool leads_through(std::string_view path, Access access = Access::kLook) const;

  [[nodiscard]] bool any_root(Access access, bool (*test)(const std::string& root)) const;

 private:
  struct Grant {
    std::string given;
    std::string root;
    Access access;
    std::vector<std::string> links;
  };

  std::vector<Grant> grants_;
};

}  // namespace cheri_jni::system_calls
