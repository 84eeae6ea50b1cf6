// newlib keeps errno and its scratch space in a struct _reent. Each thread has its own, and they share the streams.
#include <errno.h>
#include <sys/reent.h>

static _Thread_local struct _reent state = _REENT_INIT(state);

struct _reent* __getreent(void) { return &state; }
int* __errno(void) { return &state._errno; }
