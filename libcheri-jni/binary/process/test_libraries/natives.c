// A dependency with a native method of its own.
int Java_Some_method(void) { return 1; }
