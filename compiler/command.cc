// The cheri-jni command. Each subcommand is a program of its own, so that only `cc` needs LLVM.
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>
#include <string>
#include <string_view>

namespace {

struct Subcommand {
  const char* name;
  const char* summary;
};

constexpr Subcommand kSubcommands[] = {
    {"cc", "compile C into a .sandbox file; takes cc's usual options"},
    {"run", "run a .sandbox file's main function, with no JVM"},
    {"scan", "list an application's native code, and say what is sandboxed"},
    {"doctor", "try what sandboxes need on this machine, and say how to mend it"},
};

void print_usage(std::FILE* stream) {
  std::fputs("Usage: cheri-jni COMMAND [ARGUMENT...]\n\n", stream);
  for (const Subcommand& subcommand : kSubcommands) {
    std::fprintf(stream, "  %-7s %s\n", subcommand.name, subcommand.summary);
  }
  std::fputs("\nEach command takes --help and --version.\n", stream);
}

// Without LLVM the compiler cannot even start, and all that the user would see is the dynamic loader's complaint.
bool has_llvm() {
  return access(CHERI_JNI_LLVM_BIN "/clang", X_OK) == 0 && access(CHERI_JNI_LLVM_BIN "/ld.lld", X_OK) == 0;
}

int execute(const Subcommand& subcommand, char** arguments) {
  if (subcommand.name == std::string_view("cc") && !has_llvm()) {
    std::fputs("cheri-jni: cc needs LLVM 19's clang and ld.lld in " CHERI_JNI_LLVM_BIN
               ". On Debian 12 or later: sudo apt install clang-19 lld-19\n"
               "Only compiling needs them. A .sandbox file from another machine runs on this one.\n",
               stderr);
    return 1;
  }
  std::string program(PATH_MAX, '\0');
  const ssize_t length = readlink("/proc/self/exe", program.data(), program.size());
  if (length <= 0) {
    std::perror("cheri-jni: cannot find where it is installed: /proc/self/exe");
    return 1;
  }
  program.resize(program.rfind('/', length));
  program.append("/../lib/cheri-jni/cheri-jni-").append(subcommand.name);
  arguments[0] = program.data();
  execv(program.c_str(), arguments);
  std::fprintf(stderr, "cheri-jni: cannot run %s: %s\n", program.c_str(), std::strerror(errno));
  return 1;
}

}  // namespace

int main(int count, char** arguments) {
  const std::string_view first = count > 1 ? arguments[1] : "";
  if (first == "--help" || first == "-h") {
    print_usage(stdout);
    return 0;
  }
  if (first == "--version") {
    std::puts("cheri-jni " CHERI_JNI_VERSION);
    return 0;
  }
  for (const Subcommand& subcommand : kSubcommands) {
    if (first == subcommand.name) {
      return execute(subcommand, arguments + 1);
    }
  }
  if (count > 1) {
    std::fprintf(stderr, "cheri-jni: there is no command \"%s\".\n", arguments[1]);
  }
  print_usage(stderr);
  return 2;
}
