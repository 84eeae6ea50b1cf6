#include "jvm/launcher/option_syntax.h"

#include <algorithm>
#include <utility>

#include "libcheri-jni/support/text.h"

namespace cheri_jni::launcher {
namespace {

constexpr std::string_view kFileSpaces = " \t\f\r\n";
constexpr std::string_view kVariableSpaces = " \t\f\r\n\v";
constexpr std::string_view kLineEnds = "\r\n";
constexpr std::string_view kEscapeLetters = "nrtf";
constexpr std::string_view kEscaped = "\n\r\t\f";

bool is_one_of(std::string_view set, char character) { return set.find(character) != std::string_view::npos; }

// Removes the start of `rest`, up to a position that may be npos, and gives it.
std::string_view take(std::string_view& rest, std::size_t end) {
  const std::string_view taken = rest.substr(0, end);
  rest.remove_prefix(taken.size());
  return taken;
}

// `rest` starts after the opening quote. A line end closes the quote too, and is left to end the word.
std::string take_quoted(std::string_view& rest, char quote) {
  std::string quoted;
  while (!rest.empty() && !is_one_of(kLineEnds, rest.front())) {
    const char character = take(rest, 1).front();
    if (character == quote) {
      break;
    }
    if (character != '\\') {
      quoted += character;
    } else if (rest.empty() || is_one_of(kLineEnds, rest.front())) {
      take(rest, rest.find_first_not_of(kFileSpaces));
    } else {
      const char letter = take(rest, 1).front();
      quoted += is_one_of(kEscapeLetters, letter) ? kEscaped[kEscapeLetters.find(letter)] : letter;
    }
  }
  return quoted;
}

}  // namespace

ArgumentFile split_argument_file(std::string_view contents) {
  ArgumentFile file;
  std::string word;
  take(contents, contents.find_first_not_of(kFileSpaces));
  while (!contents.empty()) {
    const std::string_view bare = take(contents, contents.find_first_of(" \t\f\r\n#'\""));
    if (contents.starts_with('#')) {
      // What was quoted before such a comment becomes the start of the next word.
      if (!word.empty() || !bare.empty()) {
        file.lost.push_back(text(word, bare));
      }
      take(contents, contents.find_first_of(kLineEnds));
      take(contents, contents.find_first_not_of(kFileSpaces));
      continue;
    }
    word += bare;
    if (contents.starts_with('"') || contents.starts_with('\'')) {
      const char quote = take(contents, 1).front();
      word += take_quoted(contents, quote);
    }
    if (contents.empty() ? !word.empty() : is_one_of(kFileSpaces, contents.front())) {
      file.words.push_back(std::exchange(word, ""));
      take(contents, contents.find_first_not_of(kFileSpaces));
    }
  }
  return file;
}

std::string join_argument_file(const Words& words) {
  std::string contents;
  for (const std::string& word : words) {
    contents += '"';
    for (const char character : word) {
      contents += is_one_of(kEscaped, character) ? text('\\', kEscapeLetters[kEscaped.find(character)])
                                                 : text(is_one_of("\\\"", character) ? "\\" : "", character);
    }
    contents += "\"\n";
  }
  return contents;
}

std::optional<Words> split_variable(std::string_view value) {
  Words words;
  while (take(value, value.find_first_not_of(kVariableSpaces)), !value.empty()) {
    std::string& word = words.emplace_back();
    while (!value.empty() && !is_one_of(kVariableSpaces, value.front())) {
      const char character = take(value, 1).front();
      if (character != '"' && character != '\'') {
        word += character;
        continue;
      }
      word += take(value, value.find(character));
      if (take(value, 1).empty()) {
        return std::nullopt;
      }
    }
  }
  return words;
}

std::string join_variable(const Words& words) {
  std::string value;
  for (const std::string& word : words) {
    value += value.empty() ? "" : " ";
    if (!word.empty() && word.find_first_of(text(kVariableSpaces, "'\"")) == std::string::npos) {
      value += word;
      continue;
    }
    value += '"';
    for (const char character : word) {
      value += character == '"' ? R"("'"'")" : text(character);
    }
    value += '"';
  }
  return value;
}

}  // namespace cheri_jni::launcher
