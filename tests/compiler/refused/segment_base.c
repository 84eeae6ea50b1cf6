__attribute__((target("fsgsbase"))) int main(void) {
  __builtin_ia32_wrgsbase64(0);  // refused: the built-in operation "x86.wrgsbase.64"
}
