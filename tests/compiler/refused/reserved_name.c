// refused somewhere: the reserved name "cheri.local"
void* real_address(long size) __asm__("cheri.local");
int main(void) { return real_address(8) != 0; }
