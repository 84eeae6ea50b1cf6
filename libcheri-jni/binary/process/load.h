// The way in to process sandboxes.
#pragma once

#include <memory>
#include <string>

#include "libcheri-jni/binary/libraries/library_file.h"
#include "libcheri-jni/compartment.h"
#include "libcheri-jni/policy/authority.h"

namespace cheri_jni::binary::process {

// Throws SetupError. `authority` outlives the class.
std::unique_ptr<SandboxClass> load(std::shared_ptr<const LibraryFile> library, const std::string& server_program, Authority& authority);

// For a thread that is in no call, and would end only after its instances have finished. Ends its counterparts in them
// now, so that their thread-local destructors run first.
void end_thread_early();

}  // namespace cheri_jni::binary::process
