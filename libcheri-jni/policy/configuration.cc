#include "libcheri-jni/policy/configuration.h"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "libcheri-jni/policy/jdk_profile.h"
#include "libcheri-jni/policy/learned_file.h"
#include "libcheri-jni/policy/library_name.h"
#include "libcheri-jni/policy/mistakes.h"
#include "libcheri-jni/policy/options.h"
#include "libcheri-jni/policy/path.h"
#include "libcheri-jni/policy/policy_file.h"
#include "libcheri-jni/policy/policy_writer.h"
#include "libcheri-jni/policy/profile.h"
#include "libcheri-jni/policy/sandbox_authority.h"
#include "libcheri-jni/policy/trusted_libraries.h"
#include "libcheri-jni/support/setup_error.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::policy {
namespace {

struct LibraryPattern {
  std::string glob;
  std::string sandbox;             // Empty for libs=, which gives each library its own.
  std::vector<std::string> meant;  // If the glob is a mistake. A file that has one still opens, and must confine.
  bool matched = false;

  [[nodiscard]] bool matches(const std::string& name) const {
    const auto fits = [&](const std::string& pattern) { return fnmatch(pattern.c_str(), name.c_str(), 0) == 0; };
    // As for System.loadLibrary, "snappy" means libsnappy.so, or libsnappy.so.1 behind a link.
    const bool is_stem = (name + '.').starts_with(text("lib", glob, ".so."));
    return fits(glob) || is_stem || std::ranges::any_of(meant, fits);
  }
};

// Only a warning: a path need not exist yet and may hold any character, and a policy file that opened once must always.
void warn_of_path(std::string_view key, const std::string& path, std::string_view where, const std::string& base) {
  if (const std::string_view mistake = path_mistake(path); !mistake.empty()) {
    log_line(printable(text(where, key, " \"", written_path(path, base), "\" does not exist: ", mistake, '.')));
  }
}

void warn_of_mistakes(const Settings& settings, std::string_view where, const std::string& base) {
  for (const auto& [sandbox, key, value] : settings) {
    if (key->is_path) {
      warn_of_path(key->name, value, where, base);
    } else if (key->name == "libs" || key->name == "libraries" || key->name == "trusted_libs") {
      if (const std::string_view mistake = pattern_mistake(value); !mistake.empty()) {
        log_line(printable(text(where, key->name, " \"", value, "\" can match no library as written: ", mistake, '.')));
      } else if (const std::string cure = jdk_pattern_mistake(value); !cure.empty() && key->name != "trusted_libs") {
        log_line(printable(text(where, key->name, " \"", value, "\": ", cure)));
      }
    }
  }
}

// A variable that the user has set keeps its value.
void add_profile_grants(Policy& policy, const std::string& group) {
  const std::map<std::string, std::string> chosen = policy.environment;
  for (const Profile& profile : built_in_profiles()) {
    for (const Setting& grant : profile.group == group ? profile.grants : Settings()) {
      grant.key->apply(policy, grant.value);
    }
  }
  for (const auto& [name, value] : chosen) {
    policy.environment[name] = value;
  }
}

class MergedConfiguration final : public Configuration {
 public:
  explicit MergedConfiguration(std::string_view written) : base_(working_directory()) {
    const Options options = parse_options(written, base_);
    for (const std::string& path : options.policy_files) {
      add_file(path);
    }
    add(options.settings);
    check_sandbox_files();
    learn_file_ = options.learn_file;
    broad_ = BroadDirectories(application_directories(options));
    trusted_ = TrustedLibraries(settings_, !learn_file_.empty());
    if (!learn_file_.empty()) {
      warn_of_path("learn", learn_file_, "", base_);
      check_learned_file(learn_file_);
      log_line(text("learn= enforces no policy: sandboxes get every file, address, variable and Java member that they ",
                    "ask for. What they use is written to ", printable(written_path(learn_file_, base_)), " at exit."));
    }
  }

  void match_all_libraries() {
    if (!jdk_choices_.empty()) {
      throw SetupError("jdk= is for the whole JVM, whose libraries all domains share. Give it to -Xsandbox-jni.");
    }
    patterns_.push_back({"*", "", {}, true});
  }

  [[nodiscard]] const std::vector<std::string>& search_path() const override { return search_path_; }

  Authority& authority(const std::string& sandbox, const Profile* profile) override {
    const std::lock_guard lock(mutex_);
    const std::pair<std::string, std::string> key(sandbox, profile == nullptr ? "" : profile->group);
    if (const auto found = authorities_.find(key); found != authorities_.end()) {
      return found->second;
    }
    if (sandboxes_.insert(sandbox).second) {
      warn_of_similar_tables(sandbox);
    }
    Policy policy = policy_for(sandbox, settings_);
    if (profile != nullptr && !policy.strict) {
      add_profile_grants(policy, profile->group);
    }
    return authorities_.try_emplace(key, std::move(policy), !learn_file_.empty(), base_, broad_).first->second;
  }

  Authority* jdk_authority(const JdkProfile& profile) override {
    if (!jdk_choices_.contains(profile.name) && !jdk_choices_.contains(std::string(kAllOfJdk))) {
      return nullptr;
    }
    const std::lock_guard lock(mutex_);
    Policy policy = jdk_policy(profile, settings_);
    sandboxes_.insert(policy.name);
    const std::pair key(policy.name, profile.library);
    return &authorities_.try_emplace(key, std::move(policy), !learn_file_.empty(), base_, broad_).first->second;
  }

  LibraryPlace place_for(const std::string& matched, const Profile* profile) override {
    const std::lock_guard lock(mutex_);
    const auto is_free = [&](const std::string& group) {
      if (!has_patterns(group) && (library_of_.try_emplace(group).second || group == matched)) {
        profile_names_.insert(group);
      }
      return profile_names_.contains(group);
    };
    const bool is_renamed = profile != nullptr && is_free(profile->group) && !tables_.contains(matched);
    const Policy policy = policy_for(is_renamed ? profile->group : matched, settings_);
    return {policy.name, tables_.contains(policy.name), policy.strict, policy.sandbox_file};
  }

  // A table beats libs=. Beyond that, an earlier name beats a later one, and an earlier table a later one.
  std::optional<std::string> sandbox_for_library(const LibraryNames& names) override {
    const std::lock_guard lock(mutex_);
    std::optional<std::string> table;
    std::optional<std::string> matched_name;
    for (const std::string& name : names) {
      for (LibraryPattern& pattern : patterns_) {
        if (pattern.matches(name)) {
          pattern.matched = true;
          matched_name = matched_name.value_or(name);
          table = table || pattern.sandbox.empty() ? table : pattern.sandbox;
        }
      }
    }
    return table || !matched_name ? table : sandbox_of_its_own(*matched_name);
  }

  [[nodiscard]] bool has_library_patterns() const override { return !patterns_.empty(); }

  [[nodiscard]] bool sandboxes_every_library() const override {
    return std::ranges::find(patterns_, "*", &LibraryPattern::glob) != patterns_.end();
  }

  [[nodiscard]] bool is_learning() const override { return !learn_file_.empty(); }

  [[nodiscard]] std::optional<std::string> sandbox_of_class(std::string_view class_name) const override {
    for (const auto& [prefix, sandbox] : java_halves_) {
      if (class_name.starts_with(prefix) && class_name.substr(prefix.size(), 1).find_first_not_of("/$") != 0) {
        return sandbox;
      }
    }
    return std::nullopt;
  }

  void learn_java_half(const std::string& sandbox, const std::string& package) override {
    const std::lock_guard lock(mutex_);
    if (!package.empty() && is_plain_text(package)) {
      learned_halves_.emplace(sandbox, package);
    }
  }

  [[nodiscard]] bool needs_other_names(const LibraryNames& names) const override {
    const auto is_tables = [](const LibraryPattern& pattern) { return !pattern.sandbox.empty(); };
    const bool has_tables = std::ranges::any_of(patterns_, is_tables);
    const auto decides = [&](const LibraryPattern& pattern) {
      return is_tables(pattern) == has_tables &&
             std::ranges::any_of(names, [&](const std::string& name) { return pattern.matches(name); });
    };
    return (has_library_patterns() || trusted_.is_enforced()) && std::ranges::none_of(patterns_, decides);
  }

  [[nodiscard]] bool may_load_unsandboxed(const std::string& path, const LibraryNames& packed) override {
    const std::lock_guard lock(mutex_);
    return trusted_.admit(path, packed);
  }

  void finish() override {
    const std::lock_guard lock(mutex_);
    if (std::exchange(finished_, true)) {
      return;
    }
    for (const LibraryPattern& pattern : patterns_) {
      if (!pattern.matched) {
        const std::string cure = advice_on_jdk_libraries(pattern.glob);
        log_line(printable(text("no library matched ", pattern.sandbox.empty() ? "libs=" : "", pattern.glob,
                                pattern.sandbox.empty() ? "" : " under " + table_header(pattern.sandbox),
                                ", so that pattern sandboxed nothing.", cure.empty() ? "" : " ", cure)));
      }
    }
    warn_of_unused_tables();
    if (!learn_file_.empty()) {
      write_learned_policy();
    }
  }

 private:
  void add_file(const std::string& path) {
    warn_of_path("policy", path, "", base_);
    const std::string name = written_path(path, base_);
    const std::string directory = real_path(parent_path(path));
    const Settings settings = parse_policy(read_policy_text(path), name, directory).settings;
    warn_of_mistakes(settings, name + ": ", directory);
    add(settings);
  }

  void add(const Settings& settings) {
    for (const Setting& setting : settings) {
      if (setting.key->name == "path") {
        search_path_.push_back(setting.value);
      } else if (setting.key->name == "libs" || setting.key->name == "libraries") {
        const bool is_sound = pattern_mistake(setting.value).empty();
        patterns_.push_back(
            {setting.value, setting.sandbox, is_sound ? LibraryNames() : patterns_meant(setting.value)});
      } else if (setting.key->name == "jdk") {
        jdk_choices_.insert(setting.value);
      } else if (setting.key->name == "java_half") {
        std::ranges::replace(java_halves_.emplace_back(setting.value, setting.sandbox).first, '.', '/');
      }
      if (!setting.sandbox.empty()) {
        tables_.insert(setting.sandbox);
      }
      settings_.push_back(setting);
    }
  }

  [[nodiscard]] std::vector<std::string> application_directories(const Options& options) const {
    std::vector<std::string> directories = search_path_;
    directories.push_back(base_);
    for (const std::string& file : options.policy_files) {
      directories.push_back(parent_path(real_path(file)));
    }
    if (!options.learn_file.empty()) {
      directories.push_back(parent_path(real_path(options.learn_file)));
    }
    return directories;
  }

  // A table with `libraries` names its own sandbox, so its name cannot be wrong.
  [[nodiscard]] bool is_unused_table(const std::string& table) const {
    return !sandboxes_.contains(table) && !has_patterns(table);
  }

  // A grant that goes astray shows as a denial, but a limit or `strict` would be lost in silence.
  void warn_of_similar_tables(const std::string& sandbox) const {
    for (const std::string& table : tables_) {
      if (!tables_.contains(sandbox) && is_unused_table(table) && is_near_miss(table, sandbox)) {
        log_line(printable(text("sandbox \"", sandbox, "\" has no table in the policy. If ", table_header(table),
                                " is meant for it, rename that to ", table_header(sandbox), '.')));
      }
    }
  }

  void warn_of_unused_tables() const {
    std::string without_table;
    for (const std::string& sandbox : sandboxes_) {
      without_table += tables_.contains(sandbox) ? "" : text(without_table.empty() ? "" : ", ", '"', sandbox, '"');
    }
    for (const std::string& table : tables_) {
      if (!without_table.empty() && is_unused_table(table)) {
        log_line(
            printable(text(table_header(table), " applied to no sandbox. These had no table: ", without_table, '.')));
      }
    }
  }

  [[nodiscard]] bool has_patterns(const std::string& sandbox) const {
    return std::ranges::find(patterns_, sandbox, &LibraryPattern::sandbox) != patterns_.end();
  }

  void check_sandbox_files() const {
    for (const Setting& setting : settings_) {
      if (setting.key->name == "sandbox_file" && !has_patterns(setting.sandbox)) {
        throw SetupError(printable(
            text(table_header(setting.sandbox), " has a sandbox_file, but no libraries for it to stand in for")));
      }
    }
  }

  // A table that lists its libraries is for those alone, so its name is never given to another.
  std::string sandbox_of_its_own(const std::string& file_name) {
    const std::string library = without_random_parts(file_name);
    const std::string stem = short_library_name(file_name);
    for (int number = 1;; ++number) {
      std::string name = number == 1 ? stem : text(stem, '-', number);
      if (!has_patterns(name) && library_of_.try_emplace(name, library).first->second == library) {
        return name;
      }
    }
  }

  // The settings in force go in too, so that the file alone runs the program again.
  void write_learned_policy() {
    try {
      update_learned_file(learn_file_, [&](Settings known) {
        known.insert(known.end(), settings_.begin(), settings_.end());
        Settings additions = settings_;
        std::ranges::copy(trusted_.learned(), std::back_inserter(additions));
        for (const auto& [key, authority] : authorities_) {
          std::ranges::copy(authority.learned(policy_for(key.first, known)), std::back_inserter(additions));
        }
        for (const auto& [sandbox, package] : learned_halves_) {
          additions.push_back({sandbox, &key_named("java_half"), package});
        }
        return additions;
      });
      const std::string name = printable(written_path(learn_file_, base_));
      log_line(text("wrote ", name, ". Review it, then enforce it with policy=", escape_option_value(name), '.'));
    } catch (const SetupError& error) {
      log_line(error.what());
    }
  }

  // Constant once constructed.
  std::string base_;
  Settings settings_;
  std::vector<std::string> search_path_;
  std::string learn_file_;
  std::set<std::string> jdk_choices_;
  std::set<std::string> tables_;  // The sandboxes that have one.
  BroadDirectories broad_;
  std::vector<std::pair<std::string, std::string>> java_halves_;  // Each package, with slashes, and its sandbox.

  std::mutex mutex_;
  std::vector<LibraryPattern> patterns_;
  std::map<std::string, std::string> library_of_;  // By the name that it was given.
  std::set<std::string> profile_names_;            // Those that no other library took first.
  std::set<std::string> sandboxes_;                // Those that have an authority.
  std::map<std::pair<std::string, std::string>, SandboxAuthority> authorities_;  // By name and group.
  TrustedLibraries trusted_;
  std::set<std::pair<std::string, std::string>> learned_halves_;  // Each sandbox and package.
  bool finished_ = false;
};

}  // namespace
}  // namespace cheri_jni::policy

namespace cheri_jni {

std::unique_ptr<Configuration> Configuration::parse(std::string_view options) {
  return std::make_unique<policy::MergedConfiguration>(options);
}

std::unique_ptr<Configuration> Configuration::parse_for_all_libraries(std::string_view options) {
  auto configuration = std::make_unique<policy::MergedConfiguration>(options);
  configuration->match_all_libraries();
  return configuration;
}

}  // namespace cheri_jni
