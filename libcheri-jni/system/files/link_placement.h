// Making and moving symbolic links.
//
// A sandbox cannot follow a link out of its grants. But the JVM would, with all of its own authority, and the policy's
// paths are resolved anew for each instance. So a sandbox may place only links that lead down, which stay inside
// wherever they are moved, and none on the way to a grant.
#pragma once

#include <string>

#include "libcheri-jni/system/files/file_system.h"

namespace cheri_jni::system_calls {

// As symlinkat and renameat2. They throw CallError.
void place_link(const FileSystem& files, const std::string& target, const DirectoryEntry& place);
void move_entry(const FileSystem& files, const DirectoryEntry& from, const DirectoryEntry& to, unsigned flags);

}  // namespace cheri_jni::system_calls
