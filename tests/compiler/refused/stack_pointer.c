register unsigned long stack __asm__("rsp");
int main(void) {
  return (int)stack;  // refused: the built-in operation "read_register"
}
