// What a binary sandbox asks of the JVM about files in its region. C and C++ share this header.
//
// Each request is answered by an int32_t, which is 0 or errno. Descriptors travel with them, so the kernel sees to it
// that the receiver has exactly the sender's rights. Before the first request, the JVM sends one answer unasked, with
// the pool's file, if there is a pool.
#ifndef CHERI_JNI_ABI_REGION_FILES_H
#define CHERI_JNI_ABI_REGION_FILES_H

#include <stdint.h>

enum cheri_jni_file_request_kind {
  // The guest has mapped the file that comes with this, from offset `source`. Java is to see the same there.
  CHERI_JNI_SHOW_FILE,
  // The same, for what Java sees in `source_size` bytes at address `source`. The mapping may have grown.
  CHERI_JNI_SHOW_AGAIN,
  // Java is to see the region's own file there again.
  CHERI_JNI_RESTORE,
  // There are more, or fewer, pages whose contents Java cannot see. It must ask before its next raw access.
  CHERI_JNI_EXPOSURE_CHANGED,
  // Answered with the file of the buffer that is lent in place at `address`.
  CHERI_JNI_OPEN_LOAN,
};

struct cheri_jni_file_request {
  uint64_t kind;
  uint64_t address;
  uint64_t size;
  uint64_t source;
  uint64_t source_size;
  uint64_t writes_to_file;  // The mapping is shared and writable.
};

#endif
