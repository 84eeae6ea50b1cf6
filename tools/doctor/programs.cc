// The JDK, each kind of sandbox and the compiler, run as a user would run them.

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string_view>

#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/text.h"
#include "tools/doctor/checks.h"

namespace cheri_jni::doctor {
namespace {

constexpr long kOldestJdk = 17;

struct Outcome {
  bool succeeded;
  std::string output;

  [[nodiscard]] std::string first_line() const { return printable(output.substr(0, output.find('\n'))); }

  // What follows `label` on its line, or nothing.
  [[nodiscard]] std::string after(std::string_view label) const {
    const std::size_t found = output.find(label);
    return found == std::string::npos ? "" : Outcome{succeeded, output.substr(found + label.size())}.first_line();
  }
};

// The commands are constants. The installation's path reaches them through $prefix, so it needs no quoting.
Outcome run_shell(const std::string& command) {
  const std::filesystem::path prefix =
      std::filesystem::canonical("/proc/self/exe").parent_path().parent_path().parent_path();
  setenv("prefix", prefix.c_str(), 1);
  std::FILE* stream =
      popen(text("exec 2>&1; unset JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS; ", command).c_str(), "r");
  if (stream == nullptr) {
    throw SetupError(text("cannot start a shell: ", error_text(errno)));
  }
  std::string output;
  for (int letter = std::getc(stream); letter != EOF; letter = std::getc(stream)) {
    output += static_cast<char>(letter);
  }
  return {pclose(stream) == 0, output};
}

}  // namespace

Finding check_jdk() {
  constexpr const char* kRemedy =
      "Install OpenJDK 17 or later (Debian: openjdk-17-jdk-headless), and point JAVA_HOME at it.";
  const Outcome outcome = run_shell(R"("$prefix/bin/java" -XshowSettings:properties -version)");
  const std::string version = outcome.after(" java.version = ");
  if (!outcome.succeeded || version.empty()) {
    return {false, outcome.first_line(), kRemedy};
  }
  return {std::strtol(version.c_str(), nullptr, 10) >= kOldestJdk,
          text(outcome.after(" java.vm.name = "), ' ', version, " in ", outcome.after(" java.home = ")), kRemedy};
}

Finding check_sandbox(const std::string& options) {
  // The probe may write in the first of these that can be written. An option takes a comma after a backslash.
  const Outcome outcome = run_shell(text(R"sh(
      for parent in "${TMPDIR:-/tmp}" /tmp "$PWD"; do
        scratch=$(mktemp -d -p "$parent" 2> /dev/null) && scratch=$(realpath "$scratch") && break
      done
      [ -z "$scratch" ] || trap 'rm -rf "$scratch"' EXIT
      grant=$(printf %s "$scratch" | sed 's/[,\\]/\\&/g')
      cd "$prefix/lib/cheri-jni/doctor" && "$prefix/bin/java" -XX:TieredStopAtLevel=1 -XX:-UsePerfData \
        -XX:+SuppressFatalErrorMessage -cp . \
        "-Xsandbox-jni:read=probe.c,${grant:+write=$grant,}connect=127.0.0.1:*,listen=127.0.0.1:0,path=)sh",
                                         options, R"(" Probe "$scratch")"));
  const std::string verdict = outcome.after("probe: ");
  return {outcome.succeeded, verdict.empty() ? outcome.first_line() : verdict,
          "Check for a damaged installation, a seccomp filter, a limit on address space (ulimit -v), or a rule against "
          "executable memory."};
}

Finding check_compiler() {
  const Outcome outcome = run_shell(R"(scratch=$(mktemp -d) && trap 'rm -r "$scratch"' EXIT &&
      "$prefix/bin/cheri-jni" cc -O2 "$prefix/lib/cheri-jni/doctor/probe.c" -o "$scratch/probe.sandbox")");
  return {outcome.succeeded, outcome.succeeded ? "compiles JNI code with LLVM 19" : outcome.first_line(),
          "Only building capability sandboxes needs it. Install clang-19, lld-19 and a full JDK, which has jni.h."};
}

}  // namespace cheri_jni::doctor
