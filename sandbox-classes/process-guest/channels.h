// The sandbox's end of the channels: a thread for each of the JVM's, and a channel for each of the library's that calls
// the JVM.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "libcheri-jni/abi/process_memory.h"

// Sets errno if it fails.
bool prepare_channels(void);

// Starts a thread for each channel that the JVM opens.
__attribute__((noreturn)) void serve_control_channel(void);

// Sends a message on this thread's channel, which it takes if it has none. Leaves the answer's words in
// `words`, and gives its note.
uint8_t ask_jvm(uint8_t message, uint8_t note, uint64_t words[CHERI_JNI_WORDS]);

// This thread's, or null.
struct cheri_jni_channel* own_channel(void);

// Waits until the threads that served ended threads of the JVM have run their thread-local destructors.
void await_ending_threads(void);

// How many requests and host calls are in progress on this thread, which has a channel.
int conversation_depth(void);

// Visits the threads that are serving a request or waiting for an answer, except this one.
void for_each_other_busy_thread(void (*visit)(pid_t thread));
