// The locale that a library starts in, and variables that the sandbox was not given.
#pragma once

// Once confined, and before the library loads.
void adopt_environment(void);
