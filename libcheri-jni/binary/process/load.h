// The way in to process sandboxes.
#pragma once

#include <memory>
#include <string>

#include "libcheri-jni/binary/libraries/library_file.h"
#include "libcheri-jni/compartment.h"
#include "libcheri-jni/policy/authority.h"

namespace cheri_jni::binary::process {

// Throws SetupError. `authority` outlives the class.
std::unique_ptr<SandboxClass> load(std::shared_ptr<const LibraryFile> library, const std::string& server_program,
                                   Authority& authority);

}  // namespace cheri_jni::binary::process
