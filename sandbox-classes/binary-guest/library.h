// The libraries that Java has loaded into this sandbox.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// `buffer` is a channel's, and holds the path. If loading fails, it then holds the reason.
bool load_library(char* buffer);

// "NAME" is the first library's, or one of the runtime's two JNI tables. "PATH/NAME" is that library's. Gives 0 if
// there is none.
uint64_t find_symbol_address(const char* name);
