// Has no JNI functions. The others note in it what happens to them, which shows that they share one copy.
#include "tests/native/groups/group_diary.h"

#include <string.h>

static char diary[256];

const char* group_note(const char* word) { return strncat(diary, word, sizeof diary - strlen(diary) - 1); }
