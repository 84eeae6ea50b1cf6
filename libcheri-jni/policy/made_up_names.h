// Learning a path whose names will differ in the next run.
#pragma once

#include <string>

#include "libcheri-jni/policy/broad_directories.h"

namespace cheri_jni::policy {

// Puts a placeholder for each part of `path` that looks made up for this run. It leaves alone a name that would then
// say nothing of whose it is, since that would cover other programs' files.
std::string with_placeholders(const std::string& path, const BroadDirectories& broad);

}  // namespace cheri_jni::policy
