// Gives every thread the policy's stack size, and a second stack on which to report an overflow of the first. The
// runtime stands in for pthread_create to do so.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Sets errno if it fails.
bool prepare_threads(void);

// For a fault of this thread at `address`.
bool is_stack_overflow(uint64_t address, uint64_t stack_pointer);
