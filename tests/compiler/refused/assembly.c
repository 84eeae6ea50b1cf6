int main(void) {
  __asm__("syscall");  // refused: assembly
}
