#include "libcheri-jni/binary/environment/thread_budget.h"

#include <fcntl.h>

#include <algorithm>
#include <optional>

#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/kernel_facts.h"
#include "libcheri-jni/system/files/paths.h"

namespace cheri_jni::binary {
namespace {

// Nothing for "max".
std::optional<unsigned long> read_number(const std::string& path) {
  return system_calls::number_after("", system_calls::read_facts(AT_FDCWD, path), 10);
}

}  // namespace

// A container may see only its own group, as the top of the mount, so every level of the path is tried.
ThreadBudget::ThreadBudget(const std::string& membership, const std::string& mount) {
  const std::string lines = '\n' + system_calls::read_facts(AT_FDCWD, membership);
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

}  // namespace cheri_jni::binary
