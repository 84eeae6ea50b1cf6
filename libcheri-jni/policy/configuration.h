// Everything that the user asked for: options, and the policy files that they name.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libcheri-jni/policy/authority.h"

namespace cheri_jni {

// Thread-safe.
class Configuration {
 public:
  // Takes what follows "-Xsandbox-jni:". Throws SetupError.
  static std::unique_ptr<Configuration> parse(std::string_view options);

  virtual ~Configuration() = default;

  // The path= directories, in order.
  [[nodiscard]] virtual const std::vector<std::string>& search_path() const = 0;

  // Always the same object for one name. It lives as long as the configuration.
  virtual Authority& authority(const std::string& sandbox) = 0;

  // The name of the sandbox that a library with this file name belongs in, if any.
  virtual std::optional<std::string> sandbox_for_library(const std::string& file_name) = 0;

  // For a library that no sandbox takes. False, with a line in the log, if the policy refuses such libraries and does
  // not list this one as trusted.
  [[nodiscard]] virtual bool may_load_unsandboxed(const std::string& path) = 0;

  // At exit: writes the learned policy, and warns of library patterns and tables that matched nothing.
  virtual void finish() = 0;
};

}  // namespace cheri_jni
