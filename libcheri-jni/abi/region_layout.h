// The addresses of a binary sandbox's region, which are the same in the JVM and in the guest. C and C++ share this
// header.
//
// A sandbox and its successors have an origin, which is a multiple of the span. Relative to it:
//
//   | pool, high part | nothing | pool, low part | loans, low part | the engine's | heaps ... | loans, high part |
//   -64 GiB        -256 MiB  256 MiB          768 MiB            1 GiB        1.5 GiB      384 GiB        416 GiB
//
// The pool is the Java half's own memory. The loans are those of direct buffers. No two parts collide modulo the span,
// and the low parts are used first, because translated code masks its addresses and is fastest with 32 bits.
#ifndef CHERI_JNI_ABI_REGION_LAYOUT_H
#define CHERI_JNI_ABI_REGION_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>

#define CHERI_JNI_MIB (UINT64_C(1) << 20)
#define CHERI_JNI_GIB (UINT64_C(1) << 30)

#define CHERI_JNI_SPAN (512 * CHERI_JNI_GIB)
#define CHERI_JNI_HIGH_POOL_BELOW (64 * CHERI_JNI_GIB)
#define CHERI_JNI_LOW_POOL (256 * CHERI_JNI_MIB)
#define CHERI_JNI_LOW_POOL_SIZE (512 * CHERI_JNI_MIB)
#define CHERI_JNI_LOW_LOANS (768 * CHERI_JNI_MIB)
#define CHERI_JNI_LOW_LOANS_SIZE (256 * CHERI_JNI_MIB)
#define CHERI_JNI_FIRST_HEAP (1536 * CHERI_JNI_MIB)
#define CHERI_JNI_HIGH_LOANS (384 * CHERI_JNI_GIB)
#define CHERI_JNI_HIGH_LOANS_SIZE (32 * CHERI_JNI_GIB)

// Regions lie from here up to the shadows, where Linux puts nothing unasked.
#define CHERI_JNI_HEAPS CHERI_JNI_SPAN

// Pages that are accessible only while they are up to date have this added to their addresses, so that a filter can
// tell which system calls name them. They are the loans of direct buffers, and a second mapping of the heap for large
// arrays.
#define CHERI_JNI_SHADOW_SHIFT (80 * CHERI_JNI_SPAN)
#define CHERI_JNI_SHADOWS CHERI_JNI_SHADOW_SHIFT

static inline bool cheri_jni_is_shadow(uint64_t address) {
  return address - CHERI_JNI_SHADOWS < CHERI_JNI_SHADOW_SHIFT;
}
static inline uint64_t cheri_jni_heap_address(uint64_t address) {
  return cheri_jni_is_shadow(address) ? address - CHERI_JNI_SHADOW_SHIFT : address;
}

// What an instance starts with.
struct cheri_jni_layout {
  uint64_t heap;       // A multiple of the page size.
  uint64_t heap_size;  // A multiple of its square.
  uint64_t origin;     // Zero if the sandbox has no Java half, and so no pool.
  uint64_t pool_size;  // Of its file, in which the low part comes first.
  uint64_t stale_begin;
  uint64_t stale_end;  // Its predecessors had their heaps in this range,
  uint64_t stale_loans_begin;
  uint64_t stale_loans_end;  // and their latest buffers in this one.
  uint64_t stack_size;
  uint64_t output_is_terminal;  // The JVM's standard output.
};

static inline bool cheri_jni_is_stale(const struct cheri_jni_layout* layout, uint64_t address) {
  const uint64_t in_heap = cheri_jni_heap_address(address);
  return (address >= layout->stale_loans_begin && address < layout->stale_loans_end) ||
         (in_heap >= layout->stale_begin && in_heap < layout->stale_end && in_heap - layout->heap >= layout->heap_size);
}

#define CHERI_JNI_LOANS_SIZE (CHERI_JNI_LOW_LOANS_SIZE + CHERI_JNI_HIGH_LOANS_SIZE)

// Where an address lies among the loans of direct buffers, the low part first. CHERI_JNI_LOANS_SIZE if it is not there.
static inline uint64_t cheri_jni_loan_offset(uint64_t origin, uint64_t address) {
  const uint64_t offset = address - CHERI_JNI_SHADOW_SHIFT - origin;
  if (offset - CHERI_JNI_LOW_LOANS < CHERI_JNI_LOW_LOANS_SIZE) {
    return offset - CHERI_JNI_LOW_LOANS;
  }
  return offset - CHERI_JNI_HIGH_LOANS < CHERI_JNI_HIGH_LOANS_SIZE
             ? offset - CHERI_JNI_HIGH_LOANS + CHERI_JNI_LOW_LOANS_SIZE
             : CHERI_JNI_LOANS_SIZE;
}

static inline bool cheri_jni_is_buffer_loan(uint64_t origin, uint64_t address) {
  return cheri_jni_loan_offset(origin, address) != CHERI_JNI_LOANS_SIZE;
}

#endif
