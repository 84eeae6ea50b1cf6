// The sandbox's side of libcheri-jni/abi/region_files.h. Callers have signals blocked.
#pragma once

#include "libcheri-jni/abi/region_files.h"

enum { NO_FILE = -1 };

// Sends `file` along. Gives -errno, or else the descriptor that came with the answer, or 0 if none did.
long ask_about_file(const struct cheri_jni_file_request* request, int file);

// Before any of those. Gives the pool's descriptor, or -errno.
long receive_pool_file(void);
