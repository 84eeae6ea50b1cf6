// The most frequent calls on descriptors, without the cost of a trap. direct_calls.c has functions that take the place
// of the C library's.
#pragma once

// In the upper half of a descriptor's register, this keeps the call from being trapped.
enum { DIRECT_CALL_MARK = 0x7E57 };

// As syscall, for a call whose first argument is a descriptor. It is trapped only if this process has no copy of that.
long call_without_trap(long number, int file, long second, long third, long fourth, long fifth, long sixth);
long call_as_cancellation_point(long number, int file, long second, long third, long fourth, long fifth, long sixth);
