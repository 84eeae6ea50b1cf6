#include "libcheri-jni/policy/sandbox_authority.h"

#include <algorithm>

#include "libcheri-jni/fault.h"
#include "libcheri-jni/policy/options.h"
#include "libcheri-jni/policy/path.h"
#include "libcheri-jni/policy/policy_writer.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::policy {
namespace {

// A sandbox must fill neither the log nor the JVM's memory.
constexpr std::size_t kMostDenials = 100;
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
    return key.name;
  }
  if (key.name == "connect" || key.name == "listen") {
    return key.name == "connect" ? "connect to" : "listen on";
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

}  // namespace

bool SandboxAuthority::appeal(const Request& request) {
  const Key* key = granting_key(request.kind);
  if (key == nullptr) {
    return false;
  }
  const std::lock_guard lock(mutex_);
  if (!is_learning_) {
    deny(request, *key);
  } else if (key->is_path) {
    auto& paths = request.kind == Request::Kind::kWritePath ? paths_.written : paths_.read;
    if (!paths.contains(request.target) && has_room_to_learn(request.target)) {
      paths.insert(request.target);
    }
  } else if (!requests_.contains({key, request.target}) && has_room_to_learn(request.target)) {
    requests_.emplace(key, request.target);
  }
  return is_learning_;
}

bool SandboxAuthority::appeal_to_look(const std::string& path) {
  if (!is_learning_) {
    return appeal({Request::Kind::kReadPath, path});
  }
  const std::lock_guard lock(mutex_);
  if (!paths_.looked_at.contains(path) && has_room_to_learn(path)) {
    paths_.looked_at.insert(path);
  }
  return true;
}

void SandboxAuthority::deny(const Request& request, const Key& key) {
  if (requests_.size() > kMostDenials || !requests_.emplace(&key, printable(request.target)).second) {
    return;
  }
  const std::string subject = text("sandbox \"", printable(policy_.name), '"');
  if (requests_.size() > kMostDenials) {
    log_line(text(subject, " has had ", kMostDenials, " different denials. Further ones are not logged."));
    return;
  }
  const bool writes = request.kind == Request::Kind::kWritePath;
  const Setting grant{policy_.name, &key, writes ? suggested_write_grant(request.target) : request.target};
  const std::string line =
      key.is_path ? text(key.name, '=', escape_option_value(written_path(grant.value, base_)))
                  : text(key_line({grant}, base_), " under ", table_header(policy_.name), " in the policy file");
  log_line(text(subject, " may not ", verb_for(key), ' ',
                printable(key.is_path ? written_path(request.target, base_) : request.target), '.',
                is_expressible(grant) ? text(" To allow it, add ", line, '.') : ""));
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
  const UsedPaths grants = grants_for(paths_, granted);
  for (const std::string& path : grants.read) {
    settings.push_back({policy_.name, &key_named("read"), path});
  }
  for (const std::string& path : grants.written) {
    settings.push_back({policy_.name, &key_named("write"), path});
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
