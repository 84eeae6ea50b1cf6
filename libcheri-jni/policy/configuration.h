// Everything that the user asked for: options, and the policy files that they name.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libcheri-jni/policy/authority.h"

namespace cheri_jni {

// The file names by which one library is known, the one that it is loaded under first.
using LibraryNames = std::vector<std::string>;

struct JdkProfile;
struct Profile;

// Where a library runs, unless it joins another library's sandbox.
struct LibraryPlace {
  std::string sandbox;
  bool has_table;
  bool is_strict;
  std::string sandbox_file;
};

// Thread-safe.
class Configuration {
 public:
  // Takes what follows "-Xsandbox-jni:". Throws SetupError.
  static std::unique_ptr<Configuration> parse(std::string_view options);

  // The same, as if the options ended in libs=*, but with no warning if there was no library. It refuses jdk=.
  static std::unique_ptr<Configuration> parse_for_all_libraries(std::string_view options);

  virtual ~Configuration() = default;

  // The path= directories, in order.
  [[nodiscard]] virtual const std::vector<std::string>& search_path() const = 0;

  // Always the same object for one name and group of profiles. It lives as long as the configuration. Unless it is
  // strict, its policy has the grants of each profile in that group.
  virtual Authority& authority(const std::string& sandbox, const Profile* profile) = 0;
  Authority& authority(const std::string& sandbox) { return authority(sandbox, nullptr); }

  // The same for one of the JDK's own libraries. Null unless jdk= names it.
  virtual Authority* jdk_authority(const JdkProfile& profile) = 0;

  // The name of the sandbox that a library belongs in, if any.
  virtual std::optional<std::string> sandbox_for_library(const LibraryNames& names) = 0;

  // `matched` is what that gave. The profile's name replaces it, unless a table has it or another library has that.
  virtual LibraryPlace place_for(const std::string& matched, const Profile* profile) = 0;

  [[nodiscard]] virtual bool has_library_patterns() const = 0;
  [[nodiscard]] virtual bool sandboxes_every_library() const = 0;
  [[nodiscard]] virtual bool is_learning() const = 0;

  // The sandbox whose java_half lists a class such as "com/example/Codec", or its package.
  [[nodiscard]] virtual std::optional<std::string> sandbox_of_class(std::string_view class_name) const = 0;

  // Under learn=.
  virtual void learn_java_half(const std::string& sandbox, const std::string& package) = 0;

  // Whether a name beyond these could change what becomes of the library.
  [[nodiscard]] virtual bool needs_other_names(const LibraryNames& names) const = 0;

  // For a library that no sandbox takes. False, with a line in the log, if the policy refuses such libraries and does
  // not trust this one. `packed` are its names in jars. Its soname earns no trust: any file can claim one.
  [[nodiscard]] virtual bool may_load_unsandboxed(const std::string& path, const LibraryNames& packed) = 0;

  // At exit: writes the learned policy, and warns of library patterns and tables that matched nothing.
  virtual void finish() = 0;
};

}  // namespace cheri_jni
