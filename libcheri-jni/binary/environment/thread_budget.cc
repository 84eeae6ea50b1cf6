#include "libcheri-jni/binary/environment/thread_budget.h"

#include <fcntl.h>

#include <algorithm>

#include "libcheri-jni/support/kernel_facts.h"

namespace cheri_jni::binary {

bool ThreadBudget::has_room() const {
  const auto read_number = [](const std::string& path) { return number_after("", read_facts(AT_FDCWD, path), 10); };
  return std::ranges::all_of(groups_, [&](const std::string& group) {
    const auto most = read_number(group + "/pids.max");  // Nothing for "max".
    return !most || read_number(group + "/pids.current").value_or(0) < *most - *most / 8;
  });
}

}  // namespace cheri_jni::binary
