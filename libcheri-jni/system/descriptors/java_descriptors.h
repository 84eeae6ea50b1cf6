// The check on a number that the sandbox does not hold, and that may be one of Java's.
#pragma once

#include <memory>

#include "libcheri-jni/system/files/file_system.h"

namespace cheri_jni::system_calls {

enum class Borrowing : bool {
  kToInspect,  // It needs a grant to read.
  kToUse,      // It needs one for all that the file is open for: even its position decides where Java writes.
};

// Gives a duplicate, for one call, so that Java's close takes effect at once and a reused number is checked anew.
// Throws EBADF if the number is closed, retired or internal to the JVM, and EACCES if a grant is missing.
std::shared_ptr<OpenFile> borrow_from_java(Authority& authority, FileSystem& files, Caller& caller,
                                           GuestDescriptor number, Borrowing purpose);

// For a call that is never made on a number that the sandbox does not hold. Throws EBADF.
[[noreturn]] void refuse_unheld_number(GuestDescriptor number, const char* action);

}  // namespace cheri_jni::system_calls
