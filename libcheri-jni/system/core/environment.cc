#include "libcheri-jni/system/core/environment.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <sstream>

#include "libcheri-jni/abi/variable_request.h"
#include "libcheri-jni/system/files/grants.h"
#include "libcheri-jni/system/files/paths.h"

namespace cheri_jni::system_calls {
namespace {

// By full name: ssh passes on any LC_* variable, so people hide other things under that prefix.
constexpr auto kPassedVariables = std::to_array<const char*>({
    // The time zone and locale.
    "LANG",
    "LANGUAGE",
    "LC_ADDRESS",
    "LC_ALL",
    "LC_COLLATE",
    "LC_CTYPE",
    "LC_IDENTIFICATION",
    "LC_MEASUREMENT",
    "LC_MESSAGES",
    "LC_MONETARY",
    "LC_NAME",
    "LC_NUMERIC",
    "LC_PAPER",
    "LC_TELEPHONE",
    "LC_TIME",
    "LOCPATH",
    "TZ",
    "TZDIR",
    // Who runs the JVM, and where. Knowing a path does not open it.
    "HOME",
    "LOGNAME",
    "PWD",
    "USER",
    // How output should look.
    "COLORTERM",
    "NO_COLOR",
    "TERM",
});

// What does not exist is allowed, so that opening it fails as it would outside.
bool is_zone_file_or_absent(const std::string& path) {
  const Descriptor place = open_exactly(path, O_PATH);
  if (!place.is_open()) {
    return errno == ENOENT || errno == ENOTDIR;
  }
  struct stat status{};
  if (fstat(place.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return false;
  }
  const Descriptor file(open(alias_of(place.get()).c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 4> magic{};
  return read(file.get(), magic.data(), magic.size()) > 0 && std::string_view(magic.data(), magic.size()) == "TZif";
}

bool is_locale_file(std::string_view name) {
  return name.starts_with("LC_") || name == "SYS_LC_MESSAGES" || name == "locale-archive";
}

void add_if_absolute(Grants& grants, const std::string& path) {
  if (path.starts_with('/')) {
    grants.add(path, Access::kRead);
  }
}

std::string_view inherited(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

Environment environment_of(const Policy& policy) {
  // LC_ALL outranks the other LC_* variables, and they outrank LANG. None of the JVM's may outrank the policy's.
  bool sets_language = false;
  bool sets_category = false;
  for (const auto& [name, value] : policy.environment) {
    const bool differs = value != inherited(name.c_str());
    sets_language |= differs && name == "LANG";
    sets_category |= differs && name.starts_with("LC_");
  }
  Environment variables = policy.environment;
  const bool demotes_all = sets_category && !inherited("LC_ALL").empty();
  if (demotes_all) {
    variables.emplace("LANG", inherited("LC_ALL"));
  }
  for (const char* name : kPassedVariables) {
    const bool is_dropped = (sets_language || demotes_all) && std::string_view(name).starts_with("LC_");
    if (const char* value = std::getenv(name); value != nullptr && !is_dropped) {
      variables.emplace(name, value);
    }
  }
  return variables;
}

std::optional<std::int64_t> serve_variable_request(Authority& authority, GuestMemory& memory, Word number,
                                                   const CallArguments& arguments) {
  if (number != SYS_ioctl || arguments.integer(0) != -1 || arguments.integer(1) != CHERI_JNI_VARIABLE_REQUEST) {
    return std::nullopt;
  }
  constexpr std::size_t kLongestName = 1024;
  const std::string name = memory.read_string(arguments.pointer(2), kLongestName).value_or("");
  // With "=", getenv would compare the start of a value too.
  const char* found = name.empty() || name.find('=') != std::string::npos ? nullptr : std::getenv(name.c_str());
  // One that the sandbox was given is missing only because it has removed it.
  if (found == nullptr || authority.policy().environment.contains(name) ||
      std::ranges::find(kPassedVariables, name) != kPassedVariables.end() || !authority.learn_or_deny_variable(name)) {
    return 0;
  }
  const std::span value(found, std::string_view(found).size() + 1);
  if (value.size() <= arguments.size(4)) {
    memory.write(arguments.pointer(3), std::as_bytes(value));
  }
  return static_cast<std::int64_t>(value.size());
}

bool is_zone_or_locale_file(const Policy& policy, const std::string& path) {
  Environment variables = environment_of(policy);
  Grants zones;
  const std::string& zone = variables["TZ"];
  for (const std::string& root : {std::string("/etc/localtime"), std::string("/usr/share/zoneinfo"), variables["TZDIR"],
                                  zone.substr(zone.starts_with(':') ? 1 : 0)}) {
    add_if_absolute(zones, root);
  }
  Grants locales;
  std::istringstream directories(variables["LOCPATH"]);
  for (std::string directory; std::getline(directories, directory, ':');) {
    add_if_absolute(locales, directory);
  }
  return (zones.covers(path, Access::kRead) && is_zone_file_or_absent(path)) ||
         (locales.covers(path, Access::kRead) && is_locale_file(name_of(path)));
}

}  // namespace cheri_jni::system_calls
