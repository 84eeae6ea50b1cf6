// What a kind of sandbox may do with paths before the policy adds anything.
#pragma once

#include <optional>
#include <string>

#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/system/files/grants.h"
#include "libcheri-jni/untrusted.h"

namespace cheri_jni::system_calls {

// As it stands, the baseline of capability sandboxes. Paths are canonical. Thread-safe.
class Baseline {
 public:
  virtual ~Baseline() = default;

  // The application is not asked about these.
  [[nodiscard]] virtual bool allows(const std::string& path, Access access);

  // Whether the sandbox may write to `path`, and not to its parent.
  [[nodiscard]] virtual bool is_writable_root(const std::string& /*path*/) { return false; }

  // Whether `path` is an entry of procfs about the sandbox's own process, and harmless. These alone are exempt from
  // forbidden.h.
  [[nodiscard]] virtual bool is_own_process_entry(const std::string& /*path*/, Access /*access*/) { return false; }

  // The number of the sandbox's descriptor, if `path` is its link on procfs.
  [[nodiscard]] virtual std::optional<GuestInteger<int>> descriptor_at(const std::string& path);

  // What a link on procfs says to the sandbox, if it may know.
  virtual std::optional<std::string> read_procfs_link(const std::string& /*path*/, int /*link*/) {
    return std::nullopt;
  }

  // Whether libraries look for `path` just in case, so that its absence needs no grant.
  [[nodiscard]] virtual bool is_probe(const std::string& /*path*/) { return false; }

  // A file that stands in for whatever is at `path`, for reading. Open with O_PATH.
  virtual Descriptor substitute(const std::string& /*path*/) { return {}; }
};

}  // namespace cheri_jni::system_calls
