// Each check uses the feature. Version numbers would mislead: kernels are patched, and containers filter calls.
#pragma once

#include <string>

namespace cheri_jni::doctor {

struct Finding {
  bool works;
  std::string detail;
  std::string remedy;  // Shown only if it does not work.
};

// kernel.cc
Finding check_membarrier();
Finding check_landlock();
Finding check_seccomp_notification();
Finding check_access_to_children();
Finding describe_memory();

// programs.cc
Finding check_jdk();
Finding check_sandbox(const std::string& options);  // They follow "path=", and begin with the probe's folder.
Finding check_compiler();

}  // namespace cheri_jni::doctor
