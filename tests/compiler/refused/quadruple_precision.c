int main(int count, char** arguments) {
  return *(__float128*)arguments[count] > 2;  // refused: arithmetic on 16-bit or 128-bit floating point
}
