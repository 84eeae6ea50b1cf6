// The way in to process sandboxes.
#pragma once

#include <memory>
#include <string>

#include "libcheri-jni/compartment.h"
#include "libcheri-jni/policy/authority.h"

namespace cheri_jni::binary::process {

// Opens a shared library without mapping it, or throws SetupError. The file may be deleted afterwards. `authority`
// outlives the class.
std::unique_ptr<SandboxClass> load(const std::string& path, const std::string& server_program, Authority& authority);

// For a thread that is in no call, and would end only after its instances have finished. Ends its counterparts in them
// now, so that their thread-local destructors run first.
void end_thread_early();

}  // namespace cheri_jni::binary::process
