// Has no JNI functions, and stands between two other libraries.
// Needs libgroup_diary.so
#include "tests/native/groups/group_diary.h"

__attribute__((visibility("default"))) const char* group_middle(void) { return group_note("middle "); }
