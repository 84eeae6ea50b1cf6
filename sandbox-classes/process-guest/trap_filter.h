// Writing a seccomp filter that raises SIGSYS for chosen calls, unless they come through raw_syscall.
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { NEXT = 0 };  // As the target of a jump. Other targets are places in the program.

// Loads 32 bits of struct seccomp_data.
void add_load(struct sock_fprog* program, size_t offset);
void add_jump(struct sock_fprog* program, uint16_t test, uint64_t value, int if_true, int if_false);

// Adds six instructions, and installs the program. A jump to the first traps the call unless it came through
// raw_syscall, and a jump to the fifth allows it. Sets errno if it fails.
bool install_trap_filter(struct sock_fprog* program);
