#include "factors.h"

#ifndef SECOND
#define SECOND 0  // The build gives the right value.
#endif

int product(void) { return 6 * SECOND; }
