// The way in to translated sandboxes.
#pragma once

#include <memory>
#include <string>

#include "libcheri-jni/binary/libraries/library_file.h"
#include "libcheri-jni/compartment.h"
#include "libcheri-jni/policy/authority.h"

namespace cheri_jni::binary::translated {

// `runtime_program` is the path of cheri-jni-guest. `authority` outlives the class. Throws SetupError.
std::unique_ptr<SandboxClass> load(std::shared_ptr<const LibraryFile> library, const std::string& runtime_program,
                                   Authority& authority);

}  // namespace cheri_jni::binary::translated
