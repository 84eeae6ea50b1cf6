// The sandbox's end of the channels: a thread for each of the JVM's, and a channel for each of the library's that calls
// the JVM.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "sandbox-classes/binary-guest/runtime.h"

// Replaces a request's words and note with the answer's, and gives the answer's message.
typedef uint8_t request_handler(uint8_t message, uint8_t* note, uint64_t* words);

// Sets errno if it fails.
bool prepare_channels(request_handler* serve);

// Starts a thread for each channel that the JVM opens.
__attribute__((noreturn)) void serve_control_channel(void);

// Sends a message on this thread's channel, which it takes if it has none, and leaves the answer's words in `words`.
// Fails if the JVM cannot serve one more thread.
bool ask_host(uint8_t message, uint8_t note, uint64_t words[CHERI_JNI_WORDS]);

// The JVM's latest note to this thread, while it holds. It ends with the channel at the latest.
extern _Thread_local uint8_t host_note;
