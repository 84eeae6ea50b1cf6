// The answers to the system calls that the filter does not decide.
#pragma once

#include <memory>
#include <string>

#include "libcheri-jni/binary/environment/environment.h"
#include "libcheri-jni/binary/environment/process_baseline.h"
#include "libcheri-jni/binary/process/confinement/confinement.h"

namespace cheri_jni::confinement {

using binary::Libraries;
using binary::ProcessBaseline;
using binary::TemporaryDirectory;
using binary::TemporaryRoot;
using binary::ThreadBudget;

// Threads come out of the same budget as the JVM's own.
inline constexpr std::size_t kMostThreads = 8192;

// Throws SetupError.
std::unique_ptr<Supervisor> start_supervisor(Authority& authority, Libraries& libraries, Approver& approver,
                                             pid_t process, Descriptor listener, std::shared_ptr<TemporaryRoot> root,
                                             const ThreadBudget& thread_budget);

}  // namespace cheri_jni::confinement
