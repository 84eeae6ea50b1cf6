#include "libcheri-jni/system/caller.h"

#include <mutex>
#include <set>

#include "libcheri-jni/support/text.h"

namespace cheri_jni::system_calls {

void log_refusal(std::string_view sandbox, std::string_view action) {
  constexpr std::size_t kMostLines = 100;  // A sandbox must not fill the log, or this set.
  struct Logged {
    std::mutex mutex;
    std::set<std::string> lines;
  };
  static Logged& logged = *new Logged;  // Sandboxes may still run while the process exits.

  const std::string line = text("sandbox \"", sandbox, "\" may not ", printable(action), ". No policy allows that.");
  {
    const std::lock_guard lock(logged.mutex);
    if (logged.lines.size() >= kMostLines || !logged.lines.insert(line).second) {
      return;
    }
  }
  log_line(line);
}

}  // namespace cheri_jni::system_calls
