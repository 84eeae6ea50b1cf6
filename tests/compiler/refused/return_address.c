int main(void) {
  return (int)(long)__builtin_return_address(0);  // refused: the built-in operation "returnaddress"
}
