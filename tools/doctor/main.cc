// cheri-jni doctor: the command line and the report.
#include <sys/utsname.h>

#include <cstdio>
#include <string>
#include <string_view>

#include "libcheri-jni/support/text.h"
#include "tools/doctor/checks.h"

namespace cheri_jni::doctor {
namespace {

constexpr const char* kUsage = R"(Usage: cheri-jni doctor
Tries everything that sandboxes need on this machine, and says how to mend what is missing.
Run it as the user, and in the container, that the application will have. It checks the JDK that our java would run.

The exit status is 0 if all three kinds of sandbox work, and 1 if not. Only `cheri-jni cc` needs the compiler, so it
does not count.
)";

bool report(const char* name, const Finding& finding) {
  std::printf("%-8s%-22s%s\n", finding.works ? "ok" : "MISSING", name, finding.detail.c_str());
  if (!finding.works) {
    std::printf("%30s%s\n", "", finding.remedy.c_str());
  }
  static_cast<void>(std::fflush(stdout));  // Some checks take seconds, and some fork.
  return finding.works;
}

int examine() {
  utsname system{};
  uname(&system);
  std::printf("cheri-jni " CHERI_JNI_VERSION " on %s %s, %s\n\n", system.sysname, system.release, system.machine);

  bool common = report("JDK", check_jdk());
  common &= report("membarrier", check_membarrier());
  report("memory", describe_memory());
  bool confinement = report("Landlock", check_landlock());
  confinement &= report("seccomp notification", check_seccomp_notification());
  confinement &= report("access to children", check_access_to_children());

  const Finding blocked = {false, "not tried", "Mend what is missing above."};
  const bool capability = report("capability sandboxes", common ? check_sandbox("capability") : blocked);
  const bool process = report("process sandboxes", common && confinement ? check_sandbox("process") : blocked);
  const bool translated =
      report("translated sandboxes", common ? check_sandbox("process,isolation=translated") : blocked);
  report("cheri-jni cc", check_compiler());
  if (translated && !process) {
    std::puts("\nUnchanged libraries can run here with isolation=translated.");
  }
  return capability && process && translated ? 0 : 1;
}

}  // namespace
}  // namespace cheri_jni::doctor

int main(int count, char** arguments) {
  try {
    if (count < 2) {
      return cheri_jni::doctor::examine();
    }
    const std::string_view option = arguments[1];
    if (option == "--help" || option == "--version") {
      const char* answer = option == "--help" ? cheri_jni::doctor::kUsage : "cheri-jni " CHERI_JNI_VERSION "\n";
      return std::fputs(answer, stdout) < 0 ? 2 : 0;
    }
    cheri_jni::log_line(
        cheri_jni::text("unknown option ", cheri_jni::printable(option), ". See cheri-jni doctor --help."));
  } catch (const std::exception& error) {
    cheri_jni::log_line(error.what());
  }
  return 2;
}
