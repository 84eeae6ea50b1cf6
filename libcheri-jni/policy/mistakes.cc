#include "libcheri-jni/policy/mistakes.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "libcheri-jni/policy/path.h"
#include "libcheri-jni/policy/policy_file.h"
#include "libcheri-jni/support/placeholders.h"

namespace cheri_jni::policy {
namespace {

constexpr auto kQuotes = std::to_array<std::string_view>({"\"", "'", "`", "“", "”", "‘", "’"});
constexpr std::string_view kSeparators = ":;,|";

bool has(std::string_view value, std::string_view part) { return value.find(part) != std::string_view::npos; }
bool has_any(std::string_view value, std::string_view set) {
  return value.find_first_of(set) != std::string_view::npos;
}

// What paths and patterns have in common.
std::string_view name_mistake(std::string_view name) {
  if (has(name, kNoBreakSpace)) {
    return "it has a no-break space in it. Type an ordinary one, or none";
  }
  if (std::ranges::any_of(name, [](unsigned char character) { return character < ' '; })) {
    return "it has a tab, a line end or another control character in it. Delete that";
  }
  if (name.starts_with(' ') || name.ends_with(' ')) {
    return "a space at the start or end of a name is part of the name. Delete the space";
  }
  if (std::ranges::any_of(kQuotes, [&](auto quote) { return name.starts_with(quote) || name.ends_with(quote); })) {
    return "the quotes are part of the name. Delete them";
  }
  if (has(name, "$") || std::ranges::count(name, '%') >= 2) {
    return "variables are not expanded. Write the value itself";
  }
  if (has_any(name, kSeparators)) {
    return "it is one name, not a list. To give several, repeat the option, or write [\"a\", \"b\"] in a policy file";
  }
  return {};
}

bool is_missing(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) != 0 && (errno == ENOENT || errno == ENOTDIR);
}

}  // namespace

std::string_view path_mistake(const std::string& absolute, std::string_view deliberate) {
  for (std::string path = absolute; is_missing(path); path = parent_path(path)) {
    std::string name = path.substr(path.rfind('/') + 1);
    std::ranges::replace_if(name, [&](char character) { return has(deliberate, {&character, 1}); }, '_');
    if (name == "file:") {
      return "it is a URL. Write the path alone";
    }
    if (has(name, "\\")) {
      return "a backslash does not separate names. Write a slash";
    }
    if (const std::string_view mistake = name_mistake(name); !mistake.empty()) {
      return mistake;
    }
    if (has_any(name, "*?[{")) {
      return "wildcards are not expanded in a path. Name the directory, which covers all that is under it";
    }
    for (const std::string_view placeholder : {kNumberPlaceholder, kLettersPlaceholder}) {
      while (has(name, placeholder)) {
        name.replace(name.find(placeholder), placeholder.size(), "_");
      }
    }
    if (has_any(name, "<>")) {
      return "the only placeholders are <number> and <XXXXXX>";
    }
    if (name.starts_with('~')) {
      return "only ~/ is expanded, at the start of a path. Write the home directory in full";
    }
  }
  return {};
}

std::string_view pattern_mistake(std::string_view pattern) {
  std::string plain;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const std::size_t last = pattern[i] == '\\' ? i + 1 : (pattern[i] == '[' ? pattern.find(']', i + 2) : i);
    if (last >= pattern.size()) {
      return "it ends in an open bracket or a backslash. Delete that";
    }
    plain += last == i ? pattern[i] : '?';
    i = last;
  }
  if (has(plain, "* *") || has(plain, ".so ") || has(plain, "{")) {
    return name_mistake(":");
  }
  if (plain.starts_with('^') || plain.starts_with(".*") || plain.ends_with('$')) {
    return "it is a regular expression. Write a glob, in which * stands for any text";
  }
  return name_mistake(plain);
}

std::vector<std::string> patterns_meant(std::string_view mistaken) {
  std::string spaced(mistaken);
  const auto blank = [&](std::string_view part) {
    for (std::size_t at = spaced.find(part); at != std::string::npos; at = spaced.find(part)) {
      spaced.replace(at, part.size(), " ");
    }
  };
  std::ranges::for_each(kQuotes, blank);
  blank(kNoBreakSpace);
  std::vector<std::string> patterns(1);
  for (const char character : spaced) {
    if (static_cast<unsigned char>(character) <= ' ' || kSeparators.find(character) != std::string_view::npos) {
      patterns.emplace_back();
    } else {
      patterns.back() += character;
    }
  }
  std::erase(patterns, "");
  return patterns;
}

}  // namespace cheri_jni::policy
