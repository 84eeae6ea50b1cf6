#include "libcheri-jni/capability/services/unsupported.h"

#include "libcheri-jni/support/log_budget.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::capability {

void log_unsupported(std::string_view sandbox, std::string_view action) {
  [[clang::no_destroy]] static LogBudget budget;  // Sandboxes may still run while the process exits.
  const LogBudget::Verdict verdict = budget.admit(sandbox, printable(action));
  if (verdict == LogBudget::Verdict::kLog) {
    log_line(text("sandbox \"", printable(sandbox), "\" cannot ", printable(action),
                  ". Capability sandboxes lack that; if the library needs it, run it in a process sandbox."));
  } else if (verdict == LogBudget::Verdict::kSayNoMore) {
    log_line(text("sandbox \"", printable(sandbox), "\" has tried ", LogBudget::kMostLines,
                  " things that capability sandboxes lack. Further ones are not logged."));
  }
}

}  // namespace cheri_jni::capability
