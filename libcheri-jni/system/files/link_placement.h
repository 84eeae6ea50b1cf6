// Making and moving symbolic links.
//
// A sandbox cannot follow a link out of its grants. But the JVM would, with all of its own authority, and the policy's
// paths are resolved anew for each instance. So a sandbox may place only links that lead down, which stay inside
// wherever they are moved, and none on the way to a grant.
#pragma once

#include <functional>
#include <string>

#include "libcheri-jni/system/files/path_policy.h"

namespace cheri_jni::system_calls {

// As symlinkat, and as renameat2 without and with RENAME_EXCHANGE. They throw CallError.
void place_link(const PathPolicy& policy, const std::string& target, const WritableEntry& place);
void move_entry(const PathPolicy& policy, MovableEntry from, const WritableEntry& to, bool replaces);
void exchange_entries(const PathPolicy& policy, MovableEntry first, MovableEntry second);

// For a call that must be given a path as text. Runs `action` while no sandbox can place a link or move a directory.
void with_links_in_place(const std::function<void()>& action);

}  // namespace cheri_jni::system_calls
