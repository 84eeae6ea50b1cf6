#include "libcheri-jni/policy/policy_file.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "libcheri-jni/policy/toml.h"
#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/support/setup_error.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::policy {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// toml++ recurses once for each part of a dotted key, with no limit of its own.
constexpr std::ptrdiff_t kMostDotsInLine = 1000;

using Entry = std::pair<std::string_view, const toml::node*>;

std::vector<Entry> in_written_order(const toml::table& table) {
  std::vector<Entry> entries;
  for (const auto& [key, node] : table) {
    entries.emplace_back(key.str(), &node);
  }
  std::ranges::sort(entries, [](const Entry& left, const Entry& right) {
    return left.second->source().begin < right.second->source().begin;
  });
  return entries;
}

// Nothing if the node has the wrong type. An integer passes for a quantity, whose parser then gives the better error.
std::optional<std::string> scalar_text(const toml::node& node, const Key& key) {
  using enum Key::Shape;
  if (node.is_boolean() && key.shape == kBoolean) {
    return node.as_boolean()->get() ? "true" : "false";
  }
  if (node.is_integer() && (key.shape == kNumber || (key.shape == kString && !key.is_path))) {
    return text(node.as_integer()->get());
  }
  if (node.is_string() && (key.shape == kList || key.shape == kString)) {
    return node.as_string()->get();
  }
  return std::nullopt;
}

std::string_view expected_form(Key::Shape shape) {
  switch (shape) {
    case Key::Shape::kList:
      return R"(a list of strings, as in ["a", "b"])";
    case Key::Shape::kString:
      return "a string in quotes";
    case Key::Shape::kNumber:
      return "a whole number, without quotes";
    default:
      return "true or false, without quotes";
  }
}

class PolicyReader {
 public:
  PolicyReader(std::string_view contents, const std::string& name, const std::string& base)
      : contents_(contents), name_(name), base_(base) {}

  PolicyFile read() && {
    check_lines();
    const toml::table root = parse_toml();
    read_version(root);
    for (const auto& [name, node] : in_written_order(root)) {
      if (name == "defaults") {
        read_table("", *node);
      } else if (name == "sandbox") {
        read_sandboxes(*node);
      } else if (name != "version") {
        read_key("", Key::Place::kTop, name, *node);
      }
    }
    return std::move(file_);
  }

 private:
  [[noreturn]] void fail(std::size_t line, std::string_view cause) const {
    throw SetupError(printable(text(name_, ':', line, ": ", cause)));
  }

  [[noreturn]] void fail(const toml::node& node, std::string_view cause) const {
    fail(node.source().begin.line, cause);
  }

  void check_lines() {
    if (contents_.starts_with("\xFF\xFE") || contents_.starts_with("\xFE\xFF") ||
        contents_.substr(0, 2).find('\0') != std::string_view::npos) {
      fail(1, "the file is in UTF-16 or UTF-32. Save it as UTF-8");
    }
    for (std::size_t start = contents_.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
         start <= contents_.size();) {
      line_starts_.push_back(start);
      const std::string_view line = contents_.substr(start, contents_.find('\n', start) - start);
      if (start + line.size() > kLargestPolicyFile) {
        fail(line_starts_.size(), "the file is larger than the limit of 1 MiB");
      }
      if (std::ranges::count(line, '.') > kMostDotsInLine) {
        fail(line_starts_.size(), "the line is too long. Put each item of a list on a line of its own");
      }
      start += line.size() + 1;
    }
  }

  [[nodiscard]] toml::table parse_toml() const {
    try {
      return toml::parse(contents_);
    } catch (const toml::parse_error& error) {
      fail(error.source().begin.line, text("not valid TOML: ", cause_of(error)));
    }
  }

  // In plain words, for what editors and web pages do to a file unseen.
  [[nodiscard]] std::string_view cause_of(const toml::parse_error& error) const {
    const std::string_view rest = contents_.substr(offset_of(error.source().begin));
    if (rest.starts_with("```")) {
      return "this line is a Markdown fence. Delete it";
    }
    if (rest.starts_with(kNoBreakSpace)) {
      return "it has a no-break space. Type an ordinary one";
    }
    if (rest.starts_with("“") || rest.starts_with("‘")) {
      return "it has curly quotes. Type straight ones";
    }
    if (line_starts_.size() == 1 && contents_.find('\r') != std::string_view::npos) {
      return "lines end in CR alone. Save the file with LF or CRLF";
    }
    return error.description();
  }

  // toml++ counts columns in characters, from 1.
  [[nodiscard]] std::size_t offset_of(toml::source_position position) const {
    std::size_t offset = line_starts_[std::clamp<std::size_t>(position.line, 1, line_starts_.size()) - 1];
    for (std::size_t column = 1; column < position.column && offset < contents_.size(); ++column) {
      offset += decode_utf8(contents_.substr(offset)).value_or(Utf8Character{0, 1}).size;
    }
    return offset;
  }

  [[nodiscard]] PolicyFile::Span span_of(const toml::node& node) const {
    return {offset_of(node.source().begin), offset_of(node.source().end)};
  }

  void read_version(const toml::table& root) {
    const toml::node* version = root.get("version");
    if (version == nullptr) {
      fail(1, text("the file must start with the line: version = ", kPolicyVersion));
    }
    if (!version->is_integer()) {
      fail(*version, text("version must be ", expected_form(Key::Shape::kNumber)));
    }
    if (version->value_exact<std::int64_t>() != kPolicyVersion) {
      fail(*version, text("this cheri-jni reads only version = ", kPolicyVersion));
    }
    file_.version = span_of(*version);
  }

  void read_sandboxes(const toml::node& node) {
    if (!node.is_table()) {
      fail(node, "expected a table for each sandbox, as in [sandbox.NAME]");
    }
    for (const auto& [sandbox, table] : in_written_order(*node.as_table())) {
      if (sandbox.empty() || sandbox.find_first_of("*/") != std::string_view::npos) {
        fail(*table, "expected one sandbox's name. Settings for all sandboxes go under [defaults]");
      }
      read_table(std::string(sandbox), *table);
    }
  }

  void read_table(const std::string& sandbox, const toml::node& node) {
    if (!node.is_table()) {
      fail(node, "expected a table: [defaults] or [sandbox.NAME]");
    }
    if (const std::size_t offset = offset_of(node.source().begin); contents_.substr(offset).starts_with('[')) {
      file_.headers[sandbox] = offset;
    }
    for (const auto& [name, value] : in_written_order(*node.as_table())) {
      read_key(sandbox, sandbox.empty() ? Key::Place::kAnyTable : Key::Place::kSandbox, name, *value);
    }
  }

  [[nodiscard]] const Key& key_for(Key::Place place, std::string_view name, const toml::node& node) const {
    const auto fits = [&](const Key& key) {
      return key.place == place || (key.place == Key::Place::kAnyTable && place == Key::Place::kSandbox);
    };
    const Key* key = find_key(name);
    if (key == nullptr) {
      std::vector<std::string_view> names;
      if (place == Key::Place::kTop) {
        names = {"version", "defaults", "sandbox"};
      }
      for (const Key& candidate : keys()) {
        if (fits(candidate)) {
          names.push_back(candidate.name);
        }
      }
      fail(node, text("unknown key \"", name, '"', suggest_name(name, names)));
    }
    if (!fits(*key)) {
      fail(node, text(name, key->place == Key::Place::kTop       ? " belongs above the first table"
                            : key->place == Key::Place::kSandbox ? " belongs under [sandbox.NAME]"
                                                                 : " belongs under [defaults] or [sandbox.NAME]"));
    }
    return *key;
  }

  void read_key(const std::string& sandbox, Key::Place place, std::string_view name, const toml::node& node) {
    const Key& key = key_for(place, name, node);
    file_.values[{sandbox, &key}] = span_of(node);
    if (key.shape != Key::Shape::kList || !node.is_array()) {
      read_value(sandbox, key, node);
      return;
    }
    for (const toml::node& item : *node.as_array()) {
      read_value(sandbox, key, item);
    }
  }

  void read_value(const std::string& sandbox, const Key& key, const toml::node& node) {
    const std::optional<std::string> written = scalar_text(node, key);
    if (!written) {
      fail(node, text(key.name, " must be ", expected_form(key.shape)));
    }
    try {
      file_.settings.push_back(make_setting(sandbox, key, *written, base_));
    } catch (const SetupError& error) {
      fail(node, text("bad value \"", written->substr(0, 200), "\" for ", key.name, ": ", error.what()));
    }
  }

  std::string_view contents_;
  const std::string& name_;
  const std::string& base_;
  std::vector<std::size_t> line_starts_;
  PolicyFile file_;
};

}  // namespace

// Stops just past the limit, which is enough for parse_policy to refuse the file.
std::string read_policy_text(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string contents;
  std::array<char, 4096> buffer{};
  for (ssize_t count = -1; count != 0 && contents.size() <= kLargestPolicyFile;) {
    count = file.is_open() ? ::read(file.get(), buffer.data(), buffer.size()) : -1;
    if (count >= 0) {
      contents.append(buffer.data(), count);
    } else if (errno != EINTR || !file.is_open()) {
      throw SetupError(text("cannot read the policy file ", printable(path), ": ", error_text(errno)));
    }
  }
  return contents;
}

PolicyFile parse_policy(std::string_view contents, const std::string& name, const std::string& base) {
  return PolicyReader(contents, name, base).read();
}

}  // namespace cheri_jni::policy
