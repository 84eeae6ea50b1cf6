// For the foreign-function API, so with no JNI.
__attribute__((visibility("default"))) void empty(void) {}
