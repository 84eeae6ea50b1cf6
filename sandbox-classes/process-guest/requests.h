// What the host does for each of the JVM's messages.
#pragma once

#include "libcheri-jni/abi/process_memory.h"

// Replaces the request's words with the answer's, and gives its message.
uint8_t serve_request(struct cheri_jni_channel* channel, uint8_t message, uint64_t* words);
