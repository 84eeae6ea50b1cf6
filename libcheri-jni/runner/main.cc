// cheri-jni run: the command line.
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "libcheri-jni/fault.h"
#include "libcheri-jni/policy/configuration.h"
#include "libcheri-jni/runner/program.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/call_error.h"

namespace cheri_jni::runner {
namespace {

// As timeout(1) has them, and as a shell reports abort().
constexpr int kTimedOut = 124;
constexpr int kCouldNotRun = 125;
constexpr int kFaulted = 134;

constexpr const char* kUsage = R"(Usage: cheri-jni run [OPTION=VALUE]... PROGRAM.sandbox [ARGUMENT]...
Runs a C program's main in a capability sandbox, with no JVM.

The options are those of -Xsandbox-jni, as separate arguments or joined by commas:
  read=PATH, write=PATH   what the program may open
  look=PATH               what it may stat or list
  connect=ADDRESS:PORT    where it may connect, and likewise listen=
  timeout=30s             how long it may run
  memory=512M             how much it may allocate
  policy=FILE             all of this and more; the sandbox is named PROGRAM
  learn=FILE              allow, record, and write the policy that this run needed

The exit status is the program's, or 124 on a timeout, 125 if it could not be run, and 134 on a fault.
)";

bool is_option(std::string_view argument) {
  const std::size_t end_of_name = argument.find_first_not_of("abcdefghijklmnopqrstuvwxyz-_");
  return end_of_name != std::string_view::npos && argument[end_of_name] == '=';
}

std::string sandbox_name(std::string_view path) {
  constexpr std::string_view kSuffix = ".sandbox";
  path.remove_prefix(path.rfind('/') + 1);
  path.remove_suffix(path.ends_with(kSuffix) ? kSuffix.size() : 0);
  return std::string(path);
}

void report_fault(const std::string& sandbox, const Fault& fault) {
  std::string report = text("sandbox \"", printable(sandbox), "\": ", fault.what());
  for (const NativeFrame& frame : fault.frames()) {
    const std::string line = frame.line == 0 ? "" : text(':', frame.line);
    report += text("\n    at ", frame.function, frame.file.empty() ? "" : text('(', frame.file, line, ')'));
  }
  log_line(report);
}

int run_with_options(const std::string& options, const std::vector<std::string>& arguments) {
  const std::unique_ptr<Configuration> configuration = Configuration::parse(options);
  const std::string name = sandbox_name(arguments[0]);
  system_calls::stop_logging_unshared_changes();
  int status = 0;
  try {
    status = run_program(arguments, configuration->authority(name));
  } catch (const Fault& fault) {
    report_fault(name, fault);
    status = fault.reason() == Reason::kTimeout ? kTimedOut : kFaulted;
  }
  configuration->finish();
  return status;
}

int run_command(std::vector<std::string> arguments) {
  std::string options;
  while (!arguments.empty() && is_option(arguments[0])) {
    options += text(options.empty() ? "" : ",", arguments[0]);
    arguments.erase(arguments.begin());
  }
  if (arguments.empty()) {
    static_cast<void>(std::fputs(kUsage, stderr));
    return kCouldNotRun;
  }
  if (arguments[0] == "--help" || arguments[0] == "--version") {
    const char* answer = arguments[0] == "--help" ? kUsage : "cheri-jni " CHERI_JNI_VERSION "\n";
    return std::fputs(answer, stdout) < 0 ? kCouldNotRun : 0;
  }
  if (arguments[0].starts_with('-')) {
    throw SetupError(text("unknown option ", printable(arguments[0]), ". See cheri-jni run --help."));
  }
  return run_with_options(options, arguments);
}

}  // namespace
}  // namespace cheri_jni::runner

int main(int count, char** arguments) {
  try {
    return cheri_jni::runner::run_command({arguments + (count > 0 ? 1 : 0), arguments + count});
  } catch (const std::exception& error) {
    cheri_jni::log_line(error.what());
    return cheri_jni::runner::kCouldNotRun;
  }
}
