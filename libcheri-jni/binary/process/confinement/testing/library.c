// One link in a chain of shared libraries: OWN calls NEXT, if there is one.
#ifdef NEXT
int NEXT(void);
int OWN(void) { return NEXT() + 1; }
#else
int OWN(void) { return 40; }
#endif
