#include "libcheri-jni/binary/process/confinement/reserves.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <optional>

#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/caller.h"
#include "libcheri-jni/system/core/jvm_descriptors.h"
#include "libcheri-jni/system/files/paths.h"

namespace cheri_jni::confinement {
namespace {

// Empty if it cannot be read.
std::string read_small_file(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string contents(8192, '\0');
  contents.resize(std::max<ssize_t>(read(file.get(), contents.data(), contents.size()), 0));
  return contents;
}

// Nothing for "max".
std::optional<std::uint64_t> read_number(const std::string& path) {
  const std::string contents = read_small_file(path);
  std::uint64_t number = 0;
  const bool is_number = std::from_chars(contents.data(), contents.data() + contents.size(), number).ec == std::errc();
  return is_number ? std::optional(number) : std::nullopt;
}

}  // namespace

// The hard limit too, as the filter lets a sandbox raise its soft one.
void leave_descriptor_reserve(pid_t process) {
  constexpr rlim_t kTwoMessages = 512;  // A sender just within its limit can still add 253.
  const auto own = static_cast<rlim_t>(system_calls::descriptor_limit());
  const rlim_t most = own - std::max(own / 8, std::min(own / 2, kTwoMessages));
  rlimit limit{};
  system_calls::checked(prlimit(process, RLIMIT_NOFILE, nullptr, &limit));
  limit = {std::min(limit.rlim_cur, most), std::min(limit.rlim_max, most)};
  system_calls::checked(prlimit(process, RLIMIT_NOFILE, &limit, nullptr));
}

// A container may see only its own group, as the top of the mount, so every level of the path is tried.
ThreadBudget::ThreadBudget(const std::string& membership, const std::string& mount) {
  if (const char* extra = std::getenv("CHERI_JNI_TEST_CGROUP")) {
    groups_.emplace_back(extra);
  }
  const std::string lines = '\n' + read_small_file(membership);
  for (const auto& [label, top] :
       {std::pair<std::string_view, std::string>{":pids:/", mount + "/pids"}, {"\n0::/", mount}}) {
    const std::size_t found = lines.find(label);
    if (found == std::string::npos) {
      continue;
    }
    const std::size_t start = found + label.size() - 1;
    for (std::string_view group = std::string_view(lines).substr(start, lines.find('\n', start) - start);;
         group = system_calls::parent_of(group)) {
      if (access(text(top, group, "/pids.max").c_str(), R_OK) == 0) {
        groups_.push_back(text(top, group));
      }
      if (group == "/") {
        break;
      }
    }
  }
}

bool ThreadBudget::has_room() const {
  return std::ranges::all_of(groups_, [](const std::string& group) {
    const auto most = read_number(group + "/pids.max");
    return !most || read_number(group + "/pids.current").value_or(0) < *most - *most / 8;
  });
}

}  // namespace cheri_jni::confinement
