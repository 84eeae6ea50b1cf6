// A library that dependent.cc needs, and finds beside itself.
unsigned long twice(unsigned long value) { return 2 * value; }
