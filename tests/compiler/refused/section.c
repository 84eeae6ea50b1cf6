__attribute__((section(".text"))) char code[] = {0x0F, 0x05};
int main(void) {
  return code[0];  // refused: "code" in a section of its own
}
