int main(void) {
  __asm__ goto("" : : : : away);  // refused: assembly
  return 0;
away:
  return 1;
}
