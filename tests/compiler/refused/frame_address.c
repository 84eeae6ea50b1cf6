int main(void) {
  return (int)(long)__builtin_frame_address(0);  // refused: the built-in operation "frameaddress"
}
