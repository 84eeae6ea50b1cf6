// Does for a translated sandbox what exec does for a process.
#pragma once

#include <string>
#include <vector>

#include "libcheri-jni/arch/x86_64/translated/linux_abi.h"
#include "libcheri-jni/binary/translated/window.h"

namespace cheri_jni::binary::translated {

struct Program {
  translator::ThreadStart start;
  std::string auxiliary_vector;  // Its bytes.
};

// Maps the system's dynamic loader and a first stack. The loader takes `arguments` as it does on a command line, and
// maps the rest itself. Throws SetupError.
Program map_loader(Window& window, const std::vector<std::string>& arguments,
                   const std::vector<std::string>& environment);

}  // namespace cheri_jni::binary::translated
