// Lends direct buffers into a binary sandbox's region.
//
// A loan lasts until Java frees the memory, because libraries keep addresses where no scan could find them. It does not
// keep its buffer alive, unless the memory is not the JDK's, and so nothing would tell when it is freed.
#pragma once

#include <jni.h>

#include <optional>

#include "jvm/boundary/handles/quota.h"
#include "jvm/jdk/direct_buffer.h"
#include "libcheri-jni/binary/loans/borrowed_buffers.h"

namespace cheri_jni::boundary {

// The address of a buffer that is in the region, or on loan already. Runs no Java code.
std::optional<Word> find_in_region(binary::BorrowedBuffers& borrower, const jdk::DirectBuffer& buffer);

// Lends it to one instance. `epoch` is that of the reference which it came from. May run Java code.
Word lend_to_instance(JNIEnv* env, binary::BorrowedBuffers& borrower, const jdk::DirectBuffer& buffer,
                      const Quota& quota, std::uint64_t epoch);

// The address by which the Java half and every instance of its sandbox know a buffer, or 0 if it is not direct. May run
// Java code.
Word lend_to_java_half(JNIEnv* env, binary::LastingRegion& region, jobject buffer);

}  // namespace cheri_jni::boundary
