#include "libcheri-jni/policy/library_name.h"

#include <algorithm>
#include <string_view>

namespace cheri_jni::policy {
namespace {

constexpr std::string_view kDecimalDigits = "0123456789";
constexpr std::string_view kHexadecimalDigits = "0123456789abcdefABCDEF";

std::size_t run_of(std::string_view characters, std::string_view name) {
  return std::min(name.find_first_not_of(characters), name.size());
}

// The length of the UUID, hash or long number that `name` starts with, or 0.
std::size_t random_prefix(std::string_view name, bool starts_word) {
  constexpr std::string_view kUuid = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  const auto fits = [](char shape, char actual) {
    return shape == 'x' ? kHexadecimalDigits.find(actual) != std::string_view::npos : shape == actual;
  };
  if (std::ranges::equal(kUuid, name.substr(0, kUuid.size()), fits)) {
    return kUuid.size();
  }
  // Within a word, a letter must follow a digit: the "a" of "java123" is no part of a hash.
  const std::string_view hash = name.substr(0, run_of(kHexadecimalDigits, name));
  const bool is_mixed = hash.find_first_not_of(kDecimalDigits, hash.find_first_of(kDecimalDigits)) != std::string::npos;
  if (hash.size() >= 12 && (starts_word || is_mixed)) {
    return hash.size();
  }
  const std::size_t number = run_of(kDecimalDigits, name);
  return number >= 5 ? number : 0;
}

bool is_separator(char character) { return character == '-' || character == '_' || character == '.'; }

}  // namespace

std::string without_random_parts(const std::string& file_name) {
  std::string result;
  for (std::string_view rest = file_name; !rest.empty();) {
    const std::size_t random = random_prefix(rest, result.empty() || is_separator(result.back()));
    result += random == 0 ? rest.front() : '*';
    rest.remove_prefix(std::max<std::size_t>(random, 1));
  }
  return result;
}

std::string short_library_name(const std::string& file_name) {
  std::string name = without_random_parts(file_name);
  name.erase(0, name.find_first_not_of("*-_."));
  name.erase(0, name.starts_with("lib") ? 3 : 0);
  name.resize(std::min(name.find_first_of("*."), name.size()));
  for (std::size_t i = 1; i < name.size(); ++i) {
    const std::string_view word = std::string_view(name).substr(i);
    if (is_separator(name[i - 1]) && (run_of(kDecimalDigits, word) != 0 || word.starts_with("linux") ||
                                      word.starts_with("x86") || word.starts_with("amd64"))) {
      name.resize(i);
    }
  }
  name.resize(name.find_last_not_of("-_") + 1);
  std::ranges::replace_if(name, [](char letter) { return letter <= ' ' || letter > '~'; }, '_');
  return name.empty() ? "library" : name;
}

}  // namespace cheri_jni::policy
