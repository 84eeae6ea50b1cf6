#include "libcheri-jni/system/core/environment.h"

#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "libcheri-jni/abi/variable_request.h"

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
  if (value.size() <= arguments.size(4).unchecked()) {
    memory.write(arguments.pointer(3), std::as_bytes(value));
  }
  return static_cast<std::int64_t>(value.size());
}

}  // namespace cheri_jni::system_calls
