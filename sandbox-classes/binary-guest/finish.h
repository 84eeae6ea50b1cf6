// A normal end for the library, after which the process can still answer the JVM.
#pragma once

#include <ucontext.h>

// Does all that exit does, short of ending the process.
void finish_library(void);

// From the trap of exit_group. Returns unless that call is the last step of the above.
void return_if_finishing(int status, const ucontext_t* context);
