// Turning a sandbox's path into the one that is checked, and opening exactly that.
//
// A canonical path is absolute, and has no link, ".", ".." or empty component. Grants are compared with canonical paths
// only. `resolve` may be misled by a race, but it only proposes: `open_exactly` has the kernel refuse every link, so
// what is opened is at the path that was checked, or the call fails.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/system/core/open_file.h"

namespace cheri_jni::system_calls {

enum class LastLink : bool { kKeep, kFollow };

// Gives the target to follow for the link at a canonical path, which is open as `link`, or nothing to leave it be.
using LinkReader = std::function<std::optional<std::string>(const std::string& path, int link)>;

// Is shown each canonical path that a ".." is about to leave.
using ParentCheck = std::function<void(const std::string& path)>;

// What does not exist, or cannot be searched, counts as a directory, so that the result tells nothing about it.
std::string resolve(std::string_view absolute, LastLink last, const LinkReader& read_link,
                    const ParentCheck& check_parent = nullptr);

// Not open, with errno set, on failure.
Descriptor open_exactly(const std::string& canonical, int flags, mode_t mode = 0);

// For a file that the host reads itself. Null unless `pinned` is a regular file that can be read. Closing the result
// leaves Java's locks alone.
std::unique_ptr<OpenFile> open_to_inspect(const Descriptor& pinned);

// A name for the very file that is open, wherever it has moved.
std::string alias_of(int descriptor);

// The type and permissions of an open file.
mode_t mode_of(int descriptor);

// Where the kernel says an open file is. Not absolute for pipes and sockets.
std::string path_of(int descriptor);

// The text of a link that is open with O_PATH.
std::string link_target(int link);

// Whether `path` is `root` or under it.
bool is_within(std::string_view path, std::string_view root);

std::string_view parent_of(std::string_view canonical);
std::string_view name_of(std::string_view canonical);
bool has_parent_component(std::string_view path);

}  // namespace cheri_jni::system_calls
