// What an instance takes from the machine, by the kernel's account.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct usage {
  uint64_t bytes;  // The pages of its shared file, and any private ones, in memory or in swap.
  uint64_t threads;
};

// Fails if the process's first thread has ended, which would hide its private pages.
bool measure_usage(pid_t process, int shared_file, struct usage* usage);
