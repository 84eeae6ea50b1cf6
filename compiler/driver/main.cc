#include <cstdio>

#include "compiler/driver/driver.h"
#include "compiler/ir/error.h"

int main(int count, char** arguments) {
  using namespace cheri_jni::compiler;
  try {
    return run_driver(parse_command_line({arguments + 1, arguments + count}));
  } catch (const CompileError& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
