// Java's locks on the files that sandboxes use.
//
// A FileLock is a POSIX record lock. It belongs to the JVM's descriptor table, and ends when any descriptor for its
// file leaves that table, unless that one was opened with O_PATH.
#pragma once

#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/system/core/jvm_descriptors.h"

namespace cheri_jni::system_calls {

// For a lock that a sandbox could not take, as `owner` holds one: see abi/record_locks.h. Whether that is the JVM.
// Throws EAGAIN if it is, and its lock does not cover the wanted one.
bool is_taken_by_jvm(pid_t owner, bool covers);

// The rest is thread-safe.
bool is_locked_by_jvm(int file);

// Closes `file` now, or if the JVM has locked it, in the first call of this that finds it unlocked. The locks that were
// taken through `file` itself end now, unless Java opened it.
void close_keeping_jvm_locks(Descriptor file, DescriptorShare share, bool is_javas) noexcept;

// One that the above has kept, and that is a duplicate of `number`. Using it again keeps them from piling up.
Descriptor take_kept_duplicate(int number);
std::size_t count_kept_files();

}  // namespace cheri_jni::system_calls
