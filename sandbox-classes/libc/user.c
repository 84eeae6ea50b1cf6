// A sandbox has no database of users, so every search of it fails.
#include <pwd.h>

#include "sandbox-classes/libc/host.h"

static struct passwd* refuse(void) {
  unsupported("look up users");
  errno = EACCES;
  return NULL;
}

struct passwd* getpwuid(uid_t user) { return refuse(); }
struct passwd* getpwnam(const char* name) { return refuse(); }

int getpwuid_r(uid_t user, struct passwd* entry, char* buffer, size_t size, struct passwd** result) {
  *result = refuse();
  return errno;
}
