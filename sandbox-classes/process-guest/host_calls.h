// The library's calls to the JVM, some of which take the shortcuts of abi/process_shortcuts.h. All of this concerns the
// calling thread.
#pragma once

#include <stdint.h>

// Before a call. `words` are its message's, and stay as they are until it ends.
void begin_shortcuts(const uint64_t* words, uint8_t note);

// Before a host call or a call's result is sent. Gives its note.
uint8_t end_shortcuts(void);
