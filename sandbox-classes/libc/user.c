// A sandbox has no database of users, so every search of it finds nothing.
#include <pwd.h>
#include <stddef.h>

struct passwd* getpwuid(uid_t user) { return NULL; }
struct passwd* getpwnam(const char* name) { return NULL; }

int getpwuid_r(uid_t user, struct passwd* entry, char* buffer, size_t size, struct passwd** result) {
  *result = NULL;
  return 0;
}
