#include "libcheri-jni/policy/setting.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <numeric>

#include "libcheri-jni/policy/grantable_calls.h"
#include "libcheri-jni/policy/jdk_profile.h"
#include "libcheri-jni/policy/path.h"
#include "libcheri-jni/policy/quantity.h"
#include "libcheri-jni/support/control_groups.h"
#include "libcheri-jni/support/setup_error.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::policy {
namespace {

using Value = const std::string&;

void expect(bool holds, std::string_view otherwise) {
  if (!holds) {
    throw SetupError(std::string(otherwise));
  }
}

void add_once(std::vector<std::string>& list, Value value) {
  if (std::ranges::find(list, value) == list.end()) {
    list.push_back(value);
  }
}

std::string library_pattern(Value value) {
  expect(!value.empty() && value.find('/') == std::string::npos,
         "expected a pattern for a file name with no directory, as in *sqlitejdbc*");
  return value;
}

void check_trusted_pattern(Value value) {
  expect(value.starts_with('/') || (!value.empty() && value.find('/') == std::string::npos),
         "expected a pattern for a file name or for an absolute path, as in libjnidispatch* or /opt/app/lib/*");
}

// The broker compares endpoints as text, so this admits one spelling of an IPv4 address or a port.
std::string endpoint(Value value) {
  if (value.starts_with('@')) {  // An abstract Unix socket.
    return value;
  }
  const std::size_t start = value.starts_with("tcp:") || value.starts_with("udp:") ? 4 : 0;
  const std::size_t colon = value.rfind(':');
  expect(colon != std::string::npos && colon >= start,
         "expected ADDRESS:PORT, as in 127.0.0.1:5432, [::1]:80 or *:443");
  const std::string address = value.substr(start, colon - start);
  const std::string port = value.substr(colon + 1);
  in6_addr parsed{};
  expect(address == "*" || inet_pton(AF_INET, address.c_str(), &parsed) == 1 ||
             (address.starts_with('[') && address.ends_with(']') &&
              inet_pton(AF_INET6, address.substr(1, address.size() - 2).c_str(), &parsed) == 1),
         "the address must be numeric or *, as in 127.0.0.1:5432, [::1]:80 or *:443");
  std::uint16_t number = 0;
  std::from_chars(port.data(), port.data() + port.size(), number);
  expect(port == "*" || port == text(number), "the port must be a number up to 65535, or *");
  return value;
}

std::string java_name(Value value, bool is_member) {
  constexpr std::string_view kOneProperty = "java.lang.System.getProperty:";
  if (is_member && value.starts_with(kOneProperty)) {
    const std::string key = value.substr(kOneProperty.size());
    expect(!key.empty() && !key.starts_with(' ') && !key.ends_with(' ') && !key.ends_with('*'),
           "expected one key after the colon, with no wildcard, as in java.lang.System.getProperty:app.mode");
    return value;
  }
  const bool well_formed = !value.empty() && value.find_first_of("/;[()*#: \t\r\n") == std::string::npos &&
                           !value.starts_with('.') && !value.ends_with('.') && value.find("..") == std::string::npos;
  expect(well_formed && (!is_member || value.find('.') != std::string::npos),
         is_member ? "expected CLASS.MEMBER with no signature or wildcard, as in java.lang.System.getenv"
                   : "expected a class's full name with no wildcard, as in java.util.Map$Entry");
  return value;
}

std::string system_call_name(Value value) {
  if (!is_grantable_system_call(value)) {
    throw SetupError(text("a policy cannot grant this system call", suggest_name(value, kGrantableSystemCalls)));
  }
  return value;
}

void add_variable(Policy& policy, Value value) {
  const std::string name = value.substr(0, value.find('='));
  expect(!name.empty() && name.find_first_of(" \t\r\n*") == std::string::npos,
         "expected NAME=VALUE, or a NAME alone to pass the JVM's value on");
  if (name != value) {
    policy.environment[name] = value.substr(name.size() + 1);
  } else if (const char* inherited = std::getenv(name.c_str())) {
    policy.environment[name] = inherited;
  }
}

ArrayMode array_mode(Value value) {
  expect(value == "auto" || value == "shared" || value == "copy", "expected auto, shared or copy");
  return value == "auto" ? ArrayMode::kAuto : (value == "shared" ? ArrayMode::kShared : ArrayMode::kCopy);
}

Isolation isolation(Value value) {
  expect(value == "process" || value == "translated", "expected process or translated");
  return value == "process" ? Isolation::kProcess : Isolation::kTranslated;
}

bool boolean(Value value) {
  expect(value == "true" || value == "false", "expected true or false");
  return value == "true";
}

using enum Key::Place;
using enum Key::Shape;

// In the order in which a learned policy lists them.
constexpr auto kKeys = std::to_array<Key>({
    {"path", kTop, kList, true, [](Policy&, Value) {}},
    {"libs", kTop, kList, false, [](Policy&, Value value) { library_pattern(value); }},
    {"jdk", kTop, kList, false, [](Policy&, Value value) { check_jdk_choice(value); }},
    {"refuse_unsandboxed", kTop, kBoolean, false, [](Policy&, Value value) { boolean(value); }},
    {"trusted_libs", kTop, kList, false, [](Policy&, Value value) { check_trusted_pattern(value); }},
    {"libraries", kSandbox, kList, false,
     [](Policy& to, Value value) { add_once(to.libraries, library_pattern(value)); }},
    {"sandbox_file", kSandbox, kString, true, [](Policy& to, Value value) { to.sandbox_file = value; }},
    {"java_half", kSandbox, kList, false,
     [](Policy& to, Value value) { add_once(to.java_half, java_name(value, false)); }},
    {"look", kAnyTable, kList, true, [](Policy& to, Value value) { add_once(to.look, value); }},
    {"read", kAnyTable, kList, true, [](Policy& to, Value value) { add_once(to.read, value); }},
    {"write", kAnyTable, kList, true, [](Policy& to, Value value) { add_once(to.write, value); }},
    {"connect", kAnyTable, kList, false, [](Policy& to, Value value) { add_once(to.connect, endpoint(value)); }},
    {"listen", kAnyTable, kList, false, [](Policy& to, Value value) { add_once(to.listen, endpoint(value)); }},
    {"environment", kAnyTable, kList, false, add_variable},
    {"system_calls", kAnyTable, kList, false,
     [](Policy& to, Value value) { add_once(to.system_calls, system_call_name(value)); }},
    {"strict", kAnyTable, kBoolean, false, [](Policy& to, Value value) { to.strict = boolean(value); }},
    {"java_classes", kAnyTable, kList, false,
     [](Policy& to, Value value) { add_once(to.java_classes, java_name(value, false)); }},
    {"java_members", kAnyTable, kList, false,
     [](Policy& to, Value value) { add_once(to.java_members, java_name(value, true)); }},
    {"isolation", kAnyTable, kString, false, [](Policy& to, Value value) { to.isolation = isolation(value); }},
    {"arrays", kAnyTable, kString, false, [](Policy& to, Value value) { to.arrays = array_mode(value); }},
    {"sweep_references", kAnyTable, kBoolean, false,
     [](Policy& to, Value value) { to.sweep_references = boolean(value); }},
    {"log_sloppy_jni", kAnyTable, kBoolean, false, [](Policy& to, Value value) { to.log_sloppy_jni = boolean(value); }},
    {"timeout", kAnyTable, kString, false, [](Policy& to, Value value) { to.limits.timeout = parse_duration(value); }},
    {"memory", kAnyTable, kString, false, [](Policy& to, Value value) {
       to.limits.memory = parse_size(value);
       to.has_default_memory = false;
     }},
    {"stack", kAnyTable, kString, false, [](Policy& to, Value value) { to.limits.stack = parse_size(value); }},
    {"references", kAnyTable, kNumber, false,
     [](Policy& to, Value value) { to.limits.references = parse_count(value); }},
    {"instances", kAnyTable, kNumber, false, [](Policy& to, Value value) { to.limits.instances = parse_count(value); }},
});

std::size_t edit_distance(std::string_view left, std::string_view right) {
  std::vector<std::size_t> row(right.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : left) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == right[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::span<const Key> keys() { return kKeys; }

const Key* find_key(std::string_view name) {
  const auto* found = std::ranges::find(kKeys, name, &Key::name);
  return found == kKeys.end() ? nullptr : found;
}

const Key& key_named(std::string_view name) {
  return kKeys.at(std::ranges::find(kKeys, name, &Key::name) - kKeys.begin());
}

Setting make_setting(std::string sandbox, const Key& key, std::string_view written, const std::string& base) {
  expect(written.find('\0') == std::string_view::npos, "it contains a NUL character");
  Setting setting{std::move(sandbox), &key, key.is_path ? absolute_path(written, base) : std::string(written)};
  Policy trial;
  key.apply(trial, setting.value);
  return setting;
}

Policy policy_for(const std::string& sandbox, const Settings& settings) {
  Policy result;
  result.name = sandbox;
  static const std::uint64_t container_limit = MemoryBudget().limit();
  result.limits.memory = std::min(result.limits.memory, container_limit / 4 * 3);
  for (const std::string& table : {std::string(), sandbox}) {
    for (const Setting& setting : settings) {
      if (setting.sandbox == table) {
        setting.key->apply(result, setting.value);
      }
    }
  }
  for (const Setting& setting : settings) {
    if (setting.key->is_path) {
      result.named_paths.push_back(setting.value);
    }
  }
  return result;
}

bool is_near_miss(std::string_view left, std::string_view right) {
  const auto same_letter = [](unsigned char one, unsigned char other) {
    return std::tolower(one) == std::tolower(other);
  };
  const std::size_t shorter = std::min(left.size(), right.size());
  return (shorter >= 3 && std::ranges::equal(left.substr(0, shorter), right.substr(0, shorter), same_letter)) ||
         edit_distance(left, right) <= std::min<std::size_t>(2, shorter / 4);
}

std::string suggest_name(std::string_view unknown, std::span<const std::string_view> names) {
  const auto distance = [&](std::string_view name) { return edit_distance(unknown, name); };
  const std::string_view closest = *std::ranges::min_element(names, {}, distance);
  if (distance(closest) <= 2) {
    return text(". Did you mean \"", closest, "\"?");
  }
  std::string all = ". Choose from";
  for (const std::string_view name : names) {
    all += text(' ', name, name == names.back() ? '.' : ',');
  }
  return all;
}

}  // namespace cheri_jni::policy
