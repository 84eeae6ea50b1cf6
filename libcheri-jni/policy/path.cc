#include "libcheri-jni/policy/path.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>

#include "libcheri-jni/support/setup_error.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::policy {
namespace {

std::string child_path(const std::string& directory, std::string_view name) {
  return text(directory, directory == "/" ? "" : "/", name);
}

}  // namespace

std::string absolute_path(std::string_view written, const std::string& base) {
  if (written.empty()) {
    throw SetupError("expected a path");
  }
  // Shells leave a tilde alone in the middle of a word, as it is in an option.
  if (written == "~" || written.starts_with("~/")) {
    const char* home = std::getenv("HOME");
    if (home == nullptr || home[0] != '/') {
      throw SetupError("~ stands for HOME, which is not set to an absolute path");
    }
    return absolute_path(text(home, written.substr(1)), base);
  }
  std::string result = written.starts_with('/') ? "/" : base;
  while (!written.empty()) {
    const std::string_view name = written.substr(0, written.find('/'));
    written.remove_prefix(std::min(name.size() + 1, written.size()));
    // After any other name, ".." stays for the broker to resolve: that name may be a link.
    if (name == ".." && is_under(base, result)) {
      result = parent_path(result);
    } else if (!name.empty() && name != ".") {
      result = child_path(result, name);
    }
  }
  if (result.size() >= PATH_MAX) {
    throw SetupError("the path is too long");
  }
  return result;
}

std::string written_path(const std::string& absolute, const std::string& base) {
  if (base == "/" || !is_under(absolute, base)) {
    return absolute;
  }
  const std::string relative = absolute == base ? "." : absolute.substr(base.size() + 1);
  return relative.starts_with('~') || relative.starts_with(' ') ? "./" + relative : relative;
}

std::string parent_path(const std::string& absolute) {
  return absolute.substr(0, std::max<std::size_t>(absolute.rfind('/'), 1));
}

bool is_under(std::string_view path, std::string_view directory) {
  return path.starts_with(directory) &&
         (path.size() == directory.size() || directory == "/" || path[directory.size()] == '/');
}

std::string real_path(const std::string& absolute) {
  std::string buffer(PATH_MAX, '\0');
  for (std::string existing = absolute; existing != "/"; existing = parent_path(existing)) {
    if (realpath(existing.c_str(), buffer.data()) != nullptr) {
      buffer.resize(buffer.find('\0'));
      return existing == absolute ? buffer : child_path(buffer, absolute.substr(existing.size() + 1));
    }
  }
  return absolute;
}

std::string working_directory() {
  std::array<char, PATH_MAX> buffer{};
  if (getcwd(buffer.data(), buffer.size()) == nullptr) {
    throw SetupError(text("cannot find the working directory: ", error_text(errno)));
  }
  return buffer.data();
}

}  // namespace cheri_jni::policy
