#include "sandbox-classes/binary-guest/pins.h"

enum { MOST_PINS = (1 << PIN_BITS) / 2, BLOCK_ALIGNMENT = 16 };

uint64_t pins[1 << PIN_BITS];
uint32_t pin_count;

bool pin(uint64_t address) {
  while (address % BLOCK_ALIGNMENT == 0) {
    uint64_t found = 0;
    if (is_pinned((void*)address)) {
      break;
    }
    if (__atomic_load_n(&pin_count, __ATOMIC_RELAXED) >= MOST_PINS) {
      return false;
    }
    if (__atomic_compare_exchange_n(pin_slot(address), &found, address, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
      __atomic_add_fetch(&pin_count, 1, __ATOMIC_RELAXED);
      break;
    }
  }
  return true;
}
