#include "libcheri-jni/system/caller.h"

#include <map>
#include <mutex>
#include <set>

#include "libcheri-jni/support/text.h"

namespace cheri_jni::system_calls {

void log_refusal(std::string_view sandbox, std::string_view action) {
  constexpr std::size_t kMostLines = 100;  // A sandbox must fill neither the log nor its set.
  struct Logged {
    std::mutex mutex;
    std::map<std::string, std::set<std::string>> actions;  // By sandbox.
  };
  static Logged& logged = *new Logged;  // Sandboxes may still run while the process exits.

  std::unique_lock lock(logged.mutex);
  std::set<std::string>& actions = logged.actions[std::string(sandbox)];
  if (actions.size() > kMostLines || !actions.insert(printable(action)).second) {
    return;
  }
  const bool is_too_many = actions.size() > kMostLines;
  lock.unlock();
  log_line(text("sandbox \"", printable(sandbox), "\" ",
                is_too_many
                    ? text("has tried ", kMostLines, " things that no policy allows. Further ones are not logged.")
                    : text("may not ", printable(action), ". No policy allows that.")));
}

}  // namespace cheri_jni::system_calls
