static int chosen(void) { return 0; }
static void* resolve(void) { return chosen; }  // refused: the ifunc "indirect"
int indirect(void) __attribute__((ifunc("resolve")));
int main(void) { return indirect(); }
