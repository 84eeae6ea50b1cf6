// C11 and the usual GNU extensions.
#include <emmintrin.h>
#include <math.h>
#include <stdatomic.h>

#include "case.h"

CASE(bit_fields) {
  struct {
    unsigned low : 3;
    int middle : 17;
    unsigned long high : 40;
  } __attribute__((packed)) fields = {5, -70, 1UL << 39};
  HIDE(&fields)->middle *= 3;
  EXPECT(fields.low == 5 && fields.middle == -210 && fields.high == 1UL << 39);
}

CASE(atomics) {
  static atomic_int counter;
  static _Atomic(const char*) text;
  int expected = 5;
  atomic_fetch_add(HIDE(&counter), 5);
  EXPECT(atomic_compare_exchange_strong(&counter, &expected, 7) && atomic_exchange(&counter, 1) == 7);
  atomic_store(&text, "abc");
  atomic_thread_fence(memory_order_seq_cst);
  EXPECT(atomic_load(HIDE(&text))[2] == 'c');
}

static int shared = 3;
static _Thread_local struct {
  int* pointer;
  char bytes[8];
} own = {&shared, "abc"};
CASE(thread_local_storage) {
  HIDE(&own)->bytes[0] = 'x';
  EXPECT(*own.pointer == 3 && strcmp(own.bytes, "xbc") == 0);
  own.bytes[HIDE(8)] = 1;  // faults: 1-byte write at offset 16
}

static char order[4];
__attribute__((constructor(300))) static void second(void) { strcat(HIDE(order), "2"); }
__attribute__((constructor(200))) NOINLINE static void first(void) { strcat(HIDE(order), "1"); }
CASE(constructors_run_by_priority) { EXPECT(strcmp(order, "12") == 0); }

static int farewell;
__attribute__((destructor(200))) static void last_destructor(void) {
  if (farewell == 2) {
    _Exit(0);
  }
}
__attribute__((destructor(300))) static void first_destructor(void) { farewell *= 2; }
CASE(destructors_run_by_priority) {
  farewell = 1;
  exit(1);
}

CASE(empty_assembly) {
  int number = 5;
  long copy = 0;
  __asm__ volatile("" ::: "memory");
  __asm__("" : "+r"(number));
  __asm__("" : "=r"(copy) : "0"(7L), "m"(number));
  EXPECT(number == 5 && copy == 7);
  __asm__("" : "=g"(number) : "0"(9L));
  EXPECT(number == 9);
}

extern int absent __attribute__((weak));
int same_as_shared(void) { return shared; }
int alias_of_it(void) __attribute__((alias("same_as_shared")));
CASE(weak_references_and_aliases) { EXPECT(HIDE(&absent) == NULL && HIDE(alias_of_it)() == 3); }

static const struct node {
  const struct node* next;
  const char* text;
  long double weight;
  int (*get)(void);
} ring[2] = {{&ring[1], &"skip me"[5], 1.5L, NULL}, {ring, NULL, -2, same_as_shared}};
CASE(initial_values_hold_pointers) {
  const struct node* node = HIDE(ring);
  EXPECT(node->next->next == node && node->text[1] == 'e' && node->weight == 1.5L && node->next->get() == 3);
}

CASE(arithmetic_that_needs_routines) {
  const __int128 wide = (__int128)HIDE(1L << 62) * 1000;
  EXPECT(wide / HIDE(1000) == 1L << 62 && -wide % HIDE(7) == -3 && (__int128)HIDE((double)wide) == wide);
  EXPECT(floor(HIDE(-1.5)) == -2 && __builtin_fmod(HIDE(7.0), 4) == 3 && __builtin_powi(HIDE(2.0), HIDE(5)) == 32);
  EXPECT(HIDE(__builtin_complex(1.0, 2.0)) * HIDE(__builtin_complex(3.0, 4.0)) == __builtin_complex(-5.0, 10.0));
}

CASE(sse_intrinsics) {
  const char* text = HIDE("sixteen letters, and more");
  const __m128i bytes = _mm_loadu_si128((const __m128i*)text);
  EXPECT(_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('t'))) == 0xC08);
  EXPECT(_mm_cvtsi128_si32(_mm_madd_epi16(_mm_set1_epi16(HIDE(3)), _mm_set1_epi16(5))) == 30);
  HIDE(_mm_loadu_si128((const __m128i*)(text + 11)));  // faults: read at offset
}

CASE(integers_of_odd_widths) {
  static volatile unsigned _BitInt(100) one = 1, count = 70;
  EXPECT((long)(one << count >> 64) == 64);
}

typedef _Bool eight_flags __attribute__((ext_vector_type(8)));
static eight_flags flags[2] = {{0, 1, 0, 1, 1, 0, 0, 1}};
CASE(initial_value_of_packed_bits) { EXPECT(memcmp(HIDE(flags), "\x9A", 2) == 0); }

// ELF would take this name for the constructor's.
static int impostor_calls;
NOINLINE static void impostor(long number) __asm__("first\0impostor");
static void impostor(long number) { impostor_calls += 1 + (int)number; }
CASE(name_that_holds_a_nul) {
  impostor(HIDE(0));
  EXPECT(impostor_calls == 1 && strcmp(order, "12") == 0);
}

int never_changed;
CASE(variable_is_not_constant) { EXPECT(!__builtin_constant_p(never_changed)); }
