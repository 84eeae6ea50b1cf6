// Files that no grant opens, however wide, because they are ways into the JVM.
#pragma once

#include <sys/stat.h>

#include <string_view>

#include "libcheri-jni/system/files/grants.h"

namespace cheri_jni::system_calls {

// By name, so that no denial suggests a grant that would not work, and no run learns one.
bool is_forbidden_path(std::string_view canonical, Access access);

// By the file system that the open file is on, wherever that is mounted.
bool is_forbidden_file(int descriptor, std::string_view canonical, Access access);

// Memory, and disks, where memory may be swapped.
bool is_forbidden_device(const struct stat& status);

// /dev/null, /dev/zero, /dev/full, /dev/random and /dev/urandom.
bool is_harmless_device(const struct stat& status);

bool is_on_procfs(int descriptor);

}  // namespace cheri_jni::system_calls
