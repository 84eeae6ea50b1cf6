#include "factors.h"

int product(void) { return 6 * SECOND; }
