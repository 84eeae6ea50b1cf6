#include "libcheri-jni/system/core/call_error.h"

#include "libcheri-jni/support/log_budget.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::system_calls {
namespace {

bool has_java = true;

}  // namespace

std::int64_t report_failure(std::string_view sandbox, const CallError& error) {
  if (!error.refused.empty()) {
    log_once(sandbox, text("may not ", printable(error.refused), ". No policy allows that."));
  }
  return -error.number;
}

void log_once(std::string_view sandbox, std::string_view rest) {
  [[clang::no_destroy]] static LogBudget budget;  // Sandboxes may still run while the process exits.
  const LogBudget::Verdict verdict = budget.admit(sandbox, std::string(rest));
  if (verdict == LogBudget::Verdict::kLog) {
    log_line(text("sandbox \"", printable(sandbox), "\" ", rest));
  } else if (verdict == LogBudget::Verdict::kSayNoMore) {
    log_line(text("sandbox \"", printable(sandbox), "\" has tried ", LogBudget::kMostLines,
                  " things that no policy allows. Further ones are not logged."));
  }
}

void log_unshared_change(std::string_view sandbox, std::string_view change) {
  if (has_java) {
    log_once(sandbox, text(change, ". Java's stays as it was."));
  }
}

void stop_logging_unshared_changes() { has_java = false; }

}  // namespace cheri_jni::system_calls
