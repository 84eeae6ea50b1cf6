// Has no JNI functions, and names a library as if it would open it.
__attribute__((visibility("default"))) const char group_claimed[] = "libgroup_maker.so";
