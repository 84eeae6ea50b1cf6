int main(void) {
  return *(volatile int __seg_gs*)8;  // refused: a pointer into another address space
}
