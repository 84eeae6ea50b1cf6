__attribute__((target("cx16"))) int main(int count, char** arguments) {
  return (int)__sync_fetch_and_add((__int128*)*arguments, count);  // refused: an atomic operation on more than 8 bytes
}
