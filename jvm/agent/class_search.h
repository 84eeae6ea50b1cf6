// Where the files of sandbox classes are.
#pragma once

#include <jni.h>

#include <memory>
#include <optional>
#include <string>

#include "libcheri-jni/compartment.h"
#include "libcheri-jni/policy/authority.h"

namespace cheri_jni::agent {

// NAME.sandbox, else libNAME.so, on the search path. Throws SetupError if no file could have that name.
std::optional<std::string> find_on_search_path(const std::string& name);

// As a capability sandbox if the file's name ends in .sandbox, else as a process sandbox. Throws SetupError.
std::unique_ptr<SandboxClass> open_sandbox_class(const std::string& path, Authority& authority);

// The class that `user`'s annotation names: from the search path, else from META-INF/cheri-jni/ among `user`'s
// resources. May run Java code. Throws SetupError that says where it looked.
std::unique_ptr<SandboxClass> open_annotated_class(JNIEnv* env, jclass user, const std::string& name,
                                                   Authority& authority);

}  // namespace cheri_jni::agent
