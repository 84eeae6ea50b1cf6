// longjmp and computed goto go only where the program really has been or could go.
#include <setjmp.h>

#include "case.h"

static jmp_buf target;

NOINLINE static void descend(int depth, int value) {
  char local[HIDE(100)];
  HIDE(local);
  if (depth == 0) {
    longjmp(target, value);
  }
  HIDE(descend)(depth - 1, value);
  abort();
}

CASE(jump_through_many_frames_many_times) {
  volatile int rounds = 0;
  const int value = setjmp(target);
  EXPECT(value == rounds);
  if (++rounds < 20000) {
    descend(20, rounds);
  }
}

CASE(jump_with_zero_gives_one) {
  switch (setjmp(target)) {
    case 0:
      descend(1, 0);
      abort();
    case 1:
      return;
    default:
      abort();
  }
}

static int compare_by_jumping(const void* left, const void* right) {
  siglongjmp(*(sigjmp_buf*)HIDE(left), right != NULL);
}
CASE(jump_through_the_library) {
  static sigjmp_buf buffers[2];
  if (sigsetjmp(buffers[0], 1) == 0) {
    memcpy(buffers[1], buffers[0], sizeof buffers[0]);
    qsort(buffers, 2, sizeof buffers[0], compare_by_jumping);
    abort();
  }
}

NOINLINE static int nest(int depth, jmp_buf outer) {
  jmp_buf own;
  if (setjmp(own) != 0) {
    return depth;
  }
  if (depth == 3) {
    longjmp(outer, 1);
  }
  return 10 * nest(depth + 1, depth == 1 ? own : outer);
}
CASE(jump_finds_the_right_call_of_a_recursive_function) { EXPECT(nest(HIDE(0), NULL) == 10); }

CASE(bounds_belong_to_the_pointer_after_a_jump) {
  char* volatile block = malloc(100);
  if (setjmp(target) == 0) {
    block[50] = 1;
    block = malloc(10);
    descend(0, 1);
  }
  block[50] = 1;  // faults: 1-byte write at offset 50 of a heap block (10 bytes)
}

NOINLINE static void set_and_return(void) { (void)setjmp(target); }
CASE(jump_to_a_function_that_returned) {
  set_and_return();
  descend(1, 1);  // faults somewhere: longjmp
}

CASE(jump_through_a_scribbled_buffer) {
  if (setjmp(target) == 0) {
    memset(HIDE((char*)target) + 8, 0x41, 8);
    descend(1, 1);  // faults somewhere: longjmp
  }
}

NOINLINE static int interpret(const unsigned char* code, long corruption) {
  static const void* const labels[] = {&&add, &&twice, &&stop};
  int total = 0;
  goto* labels[*code++];
add:
  ++total;
  goto* labels[*code++];
twice:
  total *= 2;
  goto*((const char*)labels[*code++] + corruption);
stop:
  return total;
}
CASE(computed_goto) { EXPECT(interpret(HIDE((const unsigned char*)"\0\0\1\0\1\2"), 0) == 10); }

CASE(computed_goto_to_no_label) {
  HIDE(interpret(HIDE((const unsigned char*)"\1\2"), HIDE(100)));  // faults somewhere: goto
}
