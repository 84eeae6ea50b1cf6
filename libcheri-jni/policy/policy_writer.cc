#include "libcheri-jni/policy/policy_writer.h"

#include <algorithm>
#include <map>
#include <sstream>

#include "libcheri-jni/policy/path.h"
#include "libcheri-jni/policy/policy_file.h"
#include "libcheri-jni/policy/toml.h"
#include "libcheri-jni/support/setup_error.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::policy {
namespace {

constexpr std::size_t kLineWidth = 100;

// By sandbox and key, in the order of writing.
using Groups = std::map<std::pair<std::string, const Key*>, Settings>;

// Strings come out on one line, in double quotes.
std::string as_toml(const toml::node& node) {
  std::ostringstream stream;
  stream << toml::toml_formatter(node, toml::format_flags::allow_unicode_strings);
  return std::move(stream).str();
}

std::string literal(const Setting& setting, const std::string& base) {
  if (setting.key->shape == Key::Shape::kNumber || setting.key->shape == Key::Shape::kBoolean) {
    return setting.value;
  }
  return as_toml(toml::value(setting.key->is_path ? written_path(setting.value, base) : setting.value));
}

std::string list_items(const Settings& settings, const std::string& base, bool one_line) {
  std::string items;
  for (const Setting& setting : settings) {
    items +=
        one_line ? text(items.empty() ? "" : ", ", literal(setting, base)) : text("\n  ", literal(setting, base), ',');
  }
  return items;
}

// What `additions` would change in a file that has `present`.
Groups group_changes(const Settings& additions, const Settings& present) {
  Groups groups;
  for (const Setting& setting : additions) {
    Settings& group = groups[{setting.sandbox, setting.key}];
    if (setting.key->shape != Key::Shape::kList) {
      group.clear();
    }
    if (std::ranges::find(present, setting) == present.end() && std::ranges::find(group, setting) == group.end()) {
      group.push_back(setting);
    }
  }
  std::erase_if(groups, [](const auto& group) { return group.second.empty(); });
  return groups;
}

// toml++ drops comments and layout as it parses. So this puts what is new into the text, where the parser says.
class PolicyEditor {
 public:
  PolicyEditor(std::string contents, const std::string& name, const std::string& base)
      : contents_(contents.ends_with('\n') ? std::move(contents) : contents + '\n'),
        base_(base),
        file_(parse_policy(contents_, name, base)) {}

  std::string with(const Settings& additions) && {
    std::string last_header;
    for (const auto& [place, settings] : group_changes(additions, file_.settings)) {
      const auto& [sandbox, key] = place;
      if (const auto value = file_.values.find(place); value != file_.values.end()) {
        change_value(value->second, settings);
      } else if (key->place == Key::Place::kTop) {
        insert_line_after(file_.version.begin, key_line(settings, base_));
      } else if (const auto header = file_.headers.find(sandbox); header != file_.headers.end()) {
        insert_line_after(header->second, key_line(settings, base_));
      } else {
        const bool opens_table = std::exchange(last_header, table_header(sandbox)) != table_header(sandbox);
        new_tables_ += text(opens_table ? text('\n', last_header, '\n') : "", key_line(settings, base_), '\n');
      }
    }
    return edited();
  }

 private:
  struct Edit {
    std::size_t removed = 0;
    std::string inserted;
  };

  void insert_line_after(std::size_t offset, const std::string& line) {
    edits_[contents_.find('\n', offset) + 1].inserted += line + '\n';
  }

  void change_value(PolicyFile::Span span, const Settings& settings) {
    const std::string old = contents_.substr(span.begin, span.end - span.begin);
    if (settings.front().key->shape != Key::Shape::kList) {
      edits_[span.begin] = {old.size(), literal(settings.back(), base_)};
    } else if (!old.starts_with('[')) {
      edits_[span.begin] = {old.size(), text('[', old, ", ", list_items(settings, base_, true), ']')};
    } else if (old.find('\n') != std::string::npos || settings.size() > 3) {
      edits_[span.begin + 1] = {0, list_items(settings, base_, false)};
    } else {
      edits_[span.begin + 1] = {0, list_items(settings, base_, true) + (old == "[]" ? "" : ", ")};
    }
  }

  [[nodiscard]] std::string in_own_line_endings(const std::string& added) const {
    const bool uses_returns = contents_.find("\r\n") != std::string::npos;
    std::string result;
    for (const char character : added) {
      result += text(character == '\n' && uses_returns ? "\r" : "", character);
    }
    return result;
  }

  [[nodiscard]] std::string edited() const {
    std::string result;
    std::size_t copied = 0;
    for (const auto& [offset, edit] : edits_) {
      result += contents_.substr(copied, offset - copied) + in_own_line_endings(edit.inserted);
      copied = offset + edit.removed;
    }
    return result + contents_.substr(copied) + in_own_line_endings(new_tables_);
  }

  std::string contents_;
  const std::string& base_;
  PolicyFile file_;
  std::map<std::size_t, Edit> edits_;  // By offset.
  std::string new_tables_;
};

std::string as_comments(std::string_view contents) {
  std::string result;
  while (!contents.empty()) {
    const std::string_view line = contents.substr(0, contents.find('\n'));
    contents.remove_prefix(std::min(line.size() + 1, contents.size()));
    result += text("# ", line.substr(0, line.find('\r')), '\n');
  }
  return result;
}

}  // namespace

bool is_plain_text(std::string_view value) { return printable(value) == value; }

std::string table_header(const std::string& sandbox) {
  if (sandbox.empty()) {
    return "[defaults]";
  }
  const std::string table = as_toml(toml::table{{"sandbox", toml::table{{sandbox, toml::table()}}}});
  return table.substr(0, table.find('\n'));
}

std::string key_line(const Settings& settings, const std::string& base) {
  const Key& key = *settings.front().key;
  if (key.shape != Key::Shape::kList) {
    return text(key.name, " = ", literal(settings.back(), base));
  }
  const std::string line = text(key.name, " = [", list_items(settings, base, true), ']');
  const bool fits = line.size() <= kLineWidth || settings.size() == 1;
  return fits ? line : text(key.name, " = [", list_items(settings, base, false), "\n]");
}

std::string add_to_policy(const std::string& contents, const Settings& additions, const std::string& name,
                          const std::string& base) {
  const std::string blank =
      text("# Learned by cheri-jni. Review it before you enforce it.\nversion = ", kPolicyVersion);
  const auto is_right = [&](const std::string& result, const Settings& wanted) {
    return group_changes(wanted, parse_policy(result, name, base).settings).empty();
  };
  Settings wanted = contents.empty() ? Settings() : parse_policy(contents, name, base).settings;
  wanted.insert(wanted.end(), additions.begin(), additions.end());
  try {
    if (std::string result = PolicyEditor(contents.empty() ? blank : contents, name, base).with(additions);
        is_right(result, wanted)) {
      return result;
    }
  } catch (const SetupError&) {  // NOLINT(bugprone-empty-catch)
    // Tables written inline or as dotted keys take no header, so the file is written anew.
  }
  std::string result = PolicyEditor(blank, name, base).with(wanted) + "\n# The file was:\n" + as_comments(contents);
  if (!is_right(result, wanted)) {
    throw SetupError("the result would not mean the same");
  }
  return result;
}

}  // namespace cheri_jni::policy
