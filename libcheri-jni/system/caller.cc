#include "libcheri-jni/system/caller.h"

#include "libcheri-jni/support/log_budget.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::system_calls {

void log_refusal(std::string_view sandbox, std::string_view action) {
  [[clang::no_destroy]] static LogBudget budget;  // Sandboxes may still run while the process exits.
  const LogBudget::Verdict verdict = budget.admit(sandbox, printable(action));
  if (verdict == LogBudget::Verdict::kLog) {
    log_line(text("sandbox \"", printable(sandbox), "\" may not ", printable(action), ". No policy allows that."));
  } else if (verdict == LogBudget::Verdict::kSayNoMore) {
    log_line(text("sandbox \"", printable(sandbox), "\" has tried ", LogBudget::kMostLines,
                  " things that no policy allows. Further ones are not logged."));
  }
}

}  // namespace cheri_jni::system_calls
