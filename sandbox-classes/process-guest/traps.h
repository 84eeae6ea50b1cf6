// Turns the system calls that the runtime emulates into SIGSYS. Unlike replacing functions, this also catches the C
// library's internal calls, and allocators that make their own. It is no part of the confinement.
#pragma once

#include <stdbool.h>

// Sets errno if it fails.
bool install_traps(void);
