#include "libcheri-jni/policy/sandbox_authority.h"

#include <algorithm>
#include <charconv>
#include <fstream>

#include "libcheri-jni/policy/library_name.h"
#include "libcheri-jni/policy/options.h"
#include "libcheri-jni/policy/path.h"
#include "libcheri-jni/policy/policy_writer.h"
#include "libcheri-jni/support/setup_error.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::policy {
namespace {

// A sandbox must not fill the JVM's memory.
constexpr std::size_t kMostLearnedBytes = 16 << 20;
constexpr std::size_t kBytesPerRecord = 100;

// Null for descriptors, which only the application's own hook can refuse.
const Key* granting_key(Request::Kind kind) {
  switch (kind) {
    case Request::Kind::kSystemCall:
      return &key_named("system_calls");
    case Request::Kind::kReadPath:
      return &key_named("read");
    case Request::Kind::kWritePath:
      return &key_named("write");
    case Request::Kind::kConnect:
      return &key_named("connect");
    case Request::Kind::kListen:
      return &key_named("listen");
    case Request::Kind::kJavaMember:
      return &key_named("java_members");
    case Request::Kind::kReadDescriptor:
    case Request::Kind::kWriteDescriptor:
      break;
  }
  return nullptr;
}

std::string_view verb_for(const Key& key) {
  if (key.is_path) {
    return key.name == "look" ? "look at" : key.name;
  }
  if (key.name == "connect" || key.name == "listen") {
    return key.name == "connect" ? "connect to" : "listen on";
  }
  if (key.name == "environment") {
    return "read the variable";
  }
  return key.name == "system_calls" ? "call" : "use";
}

bool is_expressible(const Setting& setting) {
  try {
    return is_plain_text(setting.sandbox) && is_plain_text(setting.value) &&
           make_setting(setting.sandbox, *setting.key, setting.value, "/") == setting;
  } catch (const SetupError&) {
    return false;
  }
}

bool lists(const std::vector<std::string>& list, const std::string& value) {
  return std::ranges::find(list, value) != list.end();
}

// A port that the kernel picked will be another in the next run, and so will a number in an abstract socket's name.
std::string lasting_target(const Request& request) {
  const std::string& target = request.target;
  if (request.kind != Request::Kind::kConnect && request.kind != Request::Kind::kListen) {
    return target;
  }
  if (target.starts_with('@')) {
    const std::string pattern = without_random_parts(target);
    const std::size_t random = pattern.find('*');
    return random == std::string::npos || random == 1 ? target : pattern.substr(0, random + 1);
  }
  static const auto picked = [] {
    std::pair range(32768, 60999);
    std::ifstream("/proc/sys/net/ipv4/ip_local_port_range") >> range.first >> range.second;
    return range;
  }();
  const std::size_t start = target.rfind(':') + 1;
  int port = 0;
  std::from_chars(target.data() + start, target.data() + target.size(), port);
  return port >= picked.first && port <= picked.second ? target.substr(0, start) + '*' : target;
}

}  // namespace

bool SandboxAuthority::learn_or_deny(const Request& request) {
  const Key* key = granting_key(request.kind);
  if (key == nullptr) {
    return false;
  }
  const std::lock_guard lock(mutex_);
  if (!is_learning_) {
    if (is_new_denial(*key, request.target)) {
      log_denial(*key, request.target, advice_for(request, *key));
    }
  } else if (request.kind == Request::Kind::kReadPath && request.target != kStandardInputPath) {
    learn_path(request.look_suffices ? paths_.asked_to_read : paths_.read, request.target);
  } else if (request.kind == Request::Kind::kWritePath) {
    learn_path(request.look_suffices ? paths_.asked_to_write : paths_.written, request.target);
  } else if (const std::string target = lasting_target(request);
             !requests_.contains({key, target}) && has_room_to_learn(target)) {
    requests_.emplace(key, target);
  }
  return is_learning_;
}

bool SandboxAuthority::learn_or_deny_look(const std::string& path) {
  const Key& key = key_named("look");
  const std::lock_guard lock(mutex_);
  if (is_learning_) {
    learn_path(paths_.looked_at, path);
  } else if (is_new_denial(key, path)) {
    // Libraries look before they open, and the grant that they need next includes this one.
    const std::string advice = advice_to_add({policy_.name, &key, path});
    const std::string to_write = suggest_grant({Request::Kind::kWritePath, path}, broad_).path;
    log_denial(key, path,
               advice.empty() || broad_.contains(path)
                   ? advice
                   : text(advice, " To let it open files there, add read=", escape_option_value(shown(path)),
                          " or write=", escape_option_value(shown(to_write)), '.'));
  }
  return is_learning_;
}

bool SandboxAuthority::learn_or_deny_variable(const std::string& name) {
  const Key& key = key_named("environment");
  const std::lock_guard lock(mutex_);
  if (is_learning_) {
    requests_.emplace(&key, name);  // No more than the JVM has.
  } else if (is_new_denial(key, name)) {
    log_denial(key, name, advice_to_add({policy_.name, &key, name}));
  }
  return is_learning_;
}

bool SandboxAuthority::is_new_denial(const Key& key, const std::string& target) {
  const LogBudget::Verdict verdict = denials_.admit(policy_.name, text(key.name, ' ', printable(target)));
  if (verdict == LogBudget::Verdict::kSayNoMore) {
    log_line(text("sandbox \"", printable(policy_.name), "\" has had ", LogBudget::kMostLines,
                  " different denials. Further ones are not logged."));
  }
  return verdict == LogBudget::Verdict::kLog;
}

void SandboxAuthority::log_denial(const Key& key, const std::string& target, std::string_view advice) const {
  log_line(text("sandbox \"", printable(policy_.name), "\" may not ", verb_for(key), ' ',
                printable(key.is_path ? shown(target) : target), '.', advice));
}

std::string SandboxAuthority::advice_for(const Request& request, const Key& key) const {
  if (!key.is_path) {
    return advice_to_add({policy_.name, &key, lasting_target(request)});
  }
  const SuggestedGrant grant = suggest_grant(request, broad_);
  return grant.key.empty() ? " That takes a broad grant, so give the library a directory of its own."
                           : advice_to_add({policy_.name, &key_named(grant.key), grant.path});
}

std::string SandboxAuthority::advice_to_add(const Setting& grant) const {
  const bool is_option = grant.key->is_path || grant.key->name == "connect" || grant.key->name == "listen";
  const std::string line =
      is_option ? text(grant.key->name, '=', escape_option_value(grant.key->is_path ? shown(grant.value) : grant.value))
                : text(key_line({grant}, base_), " under ", table_header(policy_.name), " in the policy file");
  return is_expressible(grant) ? text(" To allow it, add ", line, '.') : "";
}

// Never as ".", which a full stop would turn into "..".
std::string SandboxAuthority::shown(const std::string& path) const {
  return path == base_ ? path : written_path(path, base_);
}

void SandboxAuthority::learn_path(Paths& paths, const std::string& path) {
  if (!paths.contains(path) && has_room_to_learn(path)) {
    paths.insert(path);
  }
}

bool SandboxAuthority::has_room_to_learn(const std::string& target) {
  if (learned_bytes_ > kMostLearnedBytes) {
    return false;
  }
  learned_bytes_ += kBytesPerRecord + target.size();
  if (learned_bytes_ > kMostLearnedBytes) {
    log_line(text("sandbox \"", printable(policy_.name),
                  "\" made too many different requests. The learned policy will be incomplete."));
  }
  return true;
}

Settings SandboxAuthority::learned(const Policy& granted) const {
  const std::lock_guard lock(mutex_);
  Settings settings;
  const PathGrants grants = grants_for(paths_, granted, broad_);
  for (const auto& [key, paths] : {std::pair{"look", &grants.look}, {"read", &grants.read}, {"write", &grants.write}}) {
    for (const std::string& path : *paths) {
      settings.push_back({policy_.name, &key_named(key), path});
    }
  }
  for (const std::string& directory : grants.withheld) {
    log_line(printable(text("sandbox \"", policy_.name, "\" may need all of \"", written_path(directory, base_),
                            "\", which is too broad to learn. Give the library a directory of its own.")));
  }
  for (const auto& [key, target] : requests_) {
    if (key->name != "java_members" || !lists(granted.java_classes, target.substr(0, target.rfind('.')))) {
      settings.push_back({policy_.name, key, target});
    }
  }
  // Sandboxes choose these strings, so each is checked as if a person had written it.
  std::erase_if(settings, [](const Setting& setting) {
    if (is_expressible(setting)) {
      return false;
    }
    log_line(printable(text("the learned policy leaves out ", setting.key->name, " \"", setting.value,
                            "\" for sandbox \"", setting.sandbox, "\", as a policy file cannot express it.")));
    return true;
  });
  return settings;
}

}  // namespace cheri_jni::policy
