// Which addresses of the heap are not mapped. It allocates no memory, as it serves malloc. Callers hold memory.c's
// lock.
#pragma once

#include <stdint.h>

// Takes the lowest free range of this size, or gives 0.
uint64_t take_any_range(uint64_t size);

// These accept ranges that are partly free already.
void take_range(uint64_t begin, uint64_t end);
void free_range(uint64_t begin, uint64_t end);

// How many bytes from `address` on are free.
uint64_t free_bytes_at(uint64_t address);

// How many bytes from `address` on are taken.
uint64_t taken_bytes_at(uint64_t address);
