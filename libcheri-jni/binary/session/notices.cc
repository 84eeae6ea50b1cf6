#include "libcheri-jni/binary/session/notices.h"

#include "libcheri-jni/abi/process_notices.h"
#include "libcheri-jni/support/log_budget.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary {
namespace {

std::string_view words_for(cheri_jni_notice notice) {
  switch (notice) {
    case CHERI_JNI_NOTICE_ADDRESSES:
      return "could not map memory, as it has used up its addresses. To give a process sandbox more, raise memory=";
    case CHERI_JNI_NOTICE_BREAK:
      return "may not move the program break by more than 1 GiB, so brk or sbrk failed";
    case CHERI_JNI_NOTICE_DISCARD:
      return "may not discard pages of a Java buffer or of a loaded library's data, so madvise failed";
    case CHERI_JNI_NOTICE_EXIT_STATUS:
      return "has an on_exit handler, which will be told status 0 whatever the JVM exits with";
    case CHERI_JNI_NOTICE_HUGE_PAGES:
      return "may not use MAP_HUGETLB, so mmap failed";
    case CHERI_JNI_NOTICE_REMAP:
      return "may not grow, move or duplicate that kind of mapping, so mremap failed";
    case CHERI_JNI_NOTICE_SIGNAL_HANDLER:
      return "has a handler for SIGHUP, SIGINT, SIGQUIT or SIGTERM, but a signal that is sent only to the JVM does not "
             "reach it. Use a shutdown hook";
    case CHERI_JNI_NOTICE_SIGNAL_RAISED:
      return "may not send SIGHUP, SIGINT, SIGQUIT or SIGTERM to the JVM, so raise or kill failed";
    case CHERI_JNI_NOTICE_THREAD_NOT_SERVED:
      return "could not attach a thread: 1,024 of its threads use JNI already, or the JVM cannot take another";
    case CHERI_JNI_NOTICE_THREAD_NOT_STARTED:
      return "could not start a thread. A sandbox leaves the last eighth of `ulimit -u` and of pids.max to the JVM";
    case CHERI_JNI_NOTICES:
      break;
  }
  return {};
}

}  // namespace

void log_notices(std::string_view sandbox, GuestInteger<std::uint64_t> bits) {
  static LogBudget& budget = *new LogBudget;  // Sandboxes may still run while the JVM exits.
  for (int notice = 0; notice < CHERI_JNI_NOTICES; ++notice) {
    if ((bits.unchecked() >> notice & 1) != 0 && budget.admit(sandbox, text(notice)) == LogBudget::Verdict::kLog) {
      log_line(text("sandbox \"", printable(sandbox), "\" ", words_for(static_cast<cheri_jni_notice>(notice)), '.'));
    }
  }
}

}  // namespace cheri_jni::binary
