// The blocks that a library's set-up has given to Java. After a restart, their addresses lead to the blocks that are
// made in their place. So they are never given back to malloc, or the address of a later object would lead there too.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PIN_BITS = 14 };

// A hash table, in which nothing is ever removed.
extern uint64_t pins[1 << PIN_BITS];
extern uint32_t pin_count;

// The slot that has the address, or else is free for it.
static inline uint64_t* pin_slot(uint64_t address) {
  for (uint64_t index = address * UINT64_C(0x9E3779B97F4A7C15) >> (64 - PIN_BITS);;
       index = (index + 1) % (1 << PIN_BITS)) {
    const uint64_t found = __atomic_load_n(&pins[index], __ATOMIC_RELAXED);
    if (found == address || found == 0) {
      return &pins[index];
    }
  }
}

static inline bool is_pinned(const void* block) {
  return __atomic_load_n(&pin_count, __ATOMIC_RELAXED) != 0 && block != NULL &&
         __atomic_load_n(pin_slot((uint64_t)block), __ATOMIC_RELAXED) == (uint64_t)block;
}

bool pin(uint64_t address);  // False if there are too many.
