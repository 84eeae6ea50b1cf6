// Every value is live across the call, so each needs a place on the native stack.
#define TEN(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4) f(n##5) f(n##6) f(n##7) f(n##8) f(n##9)
#define TWENTY(f) TEN(f, 1) TEN(f, 2)
#define READ(n) const wide value##n = source;
#define WRITE(n) source = value##n;

typedef char wide __attribute__((vector_size(1024)));
volatile wide source;

int main(void) {  // refused somewhere: a function that spills more than 16 KiB of registers
  TWENTY(READ)
  TWENTY(WRITE)
}
