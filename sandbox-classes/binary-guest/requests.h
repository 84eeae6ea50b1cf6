// What the runtime does for the host's messages.
#pragma once

#include <jni.h>
#include <stddef.h>
#include <stdint.h>

#include "libcheri-jni/abi/operations.h"

// For a message that has come on this thread's channel. Replaces its words with the answer's, and gives that message.
uint8_t serve_request(uint8_t message, uint64_t* words);

#define OPERATION(name) (CHERI_JNI_ENV_FUNCTION + offsetof(struct JNINativeInterface_, name) / sizeof(void*))
#define MACHINE_OPERATION(name) (CHERI_JNI_VM_FUNCTION + offsetof(struct JNIInvokeInterface_, name) / sizeof(void*))

// For a host call of a thread that the JVM cannot serve. It is not attached, and cannot be.
uint64_t answer_as_detached(uint64_t operation);
