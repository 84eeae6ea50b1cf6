#include "libcheri-jni/policy/made_up_names.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <ctime>

#include "libcheri-jni/policy/library_name.h"
#include "libcheri-jni/policy/path.h"
#include "libcheri-jni/support/kernel_calls.h"
#include "libcheri-jni/support/placeholders.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::policy {
namespace {

const std::time_t kProgramStart = std::time(nullptr);

constexpr std::string_view kSmallLetters = "abcdefghijklmnopqrstuvwxyz";
constexpr std::string_view kCapitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
constexpr std::string_view kLettersAndDigits = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

// It lies where programs put their temporary files, or was made or deleted during this run. A name that is merely
// missing, as "user12345" may be, says nothing of the next run's.
bool is_temporary(const std::string& path) {
  struct statx status{};
  struct stat directory{};
  const bool has_directory = stat(parent_path(path).c_str(), &directory) == 0;
  if (has_directory && (directory.st_mode & S_ISVTX) != 0) {
    return true;
  }
  if (is_fatal(SYS_statx) ||
      statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BTIME | STATX_CTIME, &status) != 0) {
    return has_directory ? directory.st_mtime >= kProgramStart : is_temporary(parent_path(path));
  }
  return ((status.stx_mask & STATX_BTIME) != 0 ? status.stx_btime : status.stx_ctime).tv_sec >= kProgramStart;
}

// As "report", "Report", "REPORT" or "part01".
bool reads_as_word(std::string letters) {
  letters.erase(letters.find_last_not_of("0123456789") + 1);
  return letters.find_first_not_of(kSmallLetters, 1) == std::string::npos ||
         letters.find_first_not_of(kCapitals) == std::string::npos;
}

// Puts '*' for six odd characters at the end of the name, or before its extension.
std::string without_mkstemp_letters(std::string name) {
  constexpr std::size_t kLetters = 6;
  for (const std::size_t end : {name.size(), name.rfind('.')}) {
    const std::string letters =
        end != std::string::npos && end >= kLetters ? name.substr(end - kLetters, kLetters) : "";
    if (letters.find_first_not_of(kLettersAndDigits) == std::string::npos && !reads_as_word(letters)) {
      return name.replace(end - kLetters, kLetters, "*");
    }
  }
  return name;
}

std::string pattern_for(const std::string& name, bool may_be_mkstemps) {
  const std::string without_numbers = without_random_parts(name);
  const bool has_numbers = without_numbers != name;
  const std::string shape = has_numbers || !may_be_mkstemps ? without_numbers : without_mkstemp_letters(name);
  const std::string stem = shape.substr(0, std::max(shape.rfind('.'), shape.rfind('*')));
  if (name.find_first_of("*<") != std::string::npos || stem.find_first_of(kLettersAndDigits) == std::string::npos) {
    return name;
  }
  std::string pattern;
  for (const char& letter : shape) {
    pattern += letter != '*' ? std::string_view(&letter, 1) : has_numbers ? kNumberPlaceholder : kLettersPlaceholder;
  }
  return relate('/' + name, '/' + pattern) == Relation::kSame ? pattern : name;
}

}  // namespace

std::string with_placeholders(const std::string& path, const BroadDirectories& broad) {
  if (path == "/" || broad.contains(path)) {
    return path;
  }
  const std::string name = path.substr(path.rfind('/') + 1);
  const std::string directory = with_placeholders(parent_path(path), broad);
  // Six letters are a weak sign, so they count only where the directory cannot be granted instead.
  const bool may_be_mkstemps = broad.contains(parent_path(path));
  return text(directory == "/" ? "" : directory, '/', is_temporary(path) ? pattern_for(name, may_be_mkstemps) : name);
}

}  // namespace cheri_jni::policy
