#include "libcheri-jni/support/kernel_facts.h"

#include <fcntl.h>

#include <algorithm>
#include <charconv>

#include "libcheri-jni/support/descriptor.h"

namespace cheri_jni {

std::string read_facts(int directory, const std::string& path) {
  const Descriptor file(openat(directory, path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string facts(8192, '\0');
  facts.resize(std::max<ssize_t>(read(file.get(), facts.data(), facts.size()), 0));
  return facts;
}

std::optional<unsigned long> number_after(std::string_view label, std::string_view facts, int base) {
  const std::size_t found = facts.find(label);
  if (found == std::string_view::npos) {
    return std::nullopt;
  }
  facts.remove_prefix(std::min(facts.find_first_not_of(" \t", found + label.size()), facts.size()));
  unsigned long number = 0;
  const bool is_number = std::from_chars(facts.begin(), facts.end(), number, base).ec == std::errc();
  return is_number ? std::optional(number) : std::nullopt;
}

}  // namespace cheri_jni
