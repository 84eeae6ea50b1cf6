__asm__(".globl escape; escape: ret");  // refused somewhere: assembly
int main(void) { return 0; }
