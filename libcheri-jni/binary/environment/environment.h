// What the instances of one binary sandbox class start with: variables, loadable libraries and a place for TMPDIR.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "libcheri-jni/binary/environment/libraries.h"
#include "libcheri-jni/binary/environment/temporary_directory.h"
#include "libcheri-jni/binary/environment/thread_budget.h"
#include "libcheri-jni/policy/policy.h"

namespace cheri_jni::binary {

// Thread-safe. Throws SetupError.
class Environment {
 public:
  static constexpr std::size_t kLongestTemporaryRoot = 1023;

  explicit Environment(const Policy& policy);

  [[nodiscard]] const std::vector<std::string>& variables() const { return variables_; }  // As NAME=VALUE.

  // The JVM's LD_LIBRARY_PATH, unless the policy has one. It is for the loader, and the library does not see it.
  [[nodiscard]] const std::optional<std::string>& inherited_library_path() const { return inherited_library_path_; }

  [[nodiscard]] Libraries& libraries() { return libraries_; }

  // For the next instance.
  std::shared_ptr<TemporaryRoot> temporary_root();

 private:
  std::vector<std::string> variables_;
  std::optional<std::string> inherited_library_path_;
  Libraries libraries_;
  std::mutex mutex_;
  std::shared_ptr<TemporaryRoot> temporary_root_;
};

// The paths of those of libm, libz, libgcc_s and libstdc++ that the JVM has in its global scope, where libraries use
// them without linking them. Each comes after those that it needs.
std::vector<std::string> global_system_libraries();

// Empty unless the JVM has loaded it.
std::string path_of_loaded(const char* soname);

}  // namespace cheri_jni::binary
