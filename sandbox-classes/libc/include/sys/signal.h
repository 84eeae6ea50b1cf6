/* Signals exist only within a sandbox: raise calls a handler, and nothing else does. */
#ifndef _CHERI_JNI_SYS_SIGNAL_H
#define _CHERI_JNI_SYS_SIGNAL_H

#include <sys/_sigset.h>
#include <sys/types.h>

#ifndef _SIGSET_T_DECLARED
#define _SIGSET_T_DECLARED
typedef __sigset_t sigset_t;
#endif

#define SIGHUP 1
#define SIGINT 2
#define SIGQUIT 3
#define SIGILL 4
#define SIGTRAP 5
#define SIGABRT 6
#define SIGBUS 7
#define SIGFPE 8
#define SIGKILL 9
#define SIGUSR1 10
#define SIGSEGV 11
#define SIGUSR2 12
#define SIGPIPE 13
#define SIGALRM 14
#define SIGTERM 15
#define SIGCHLD 17
#define SIGCONT 18
#define SIGSTOP 19
#define SIGTSTP 20
#define SIGURG 23
#define SIGWINCH 28
#define NSIG 32

#define SA_RESTART 0x10000000

typedef void (*_sig_func_ptr)(int);

struct sigaction {
  _sig_func_ptr sa_handler;
  sigset_t sa_mask;
  int sa_flags;
};
struct sigevent;

int sigaction(int, const struct sigaction*, struct sigaction*);
int sigemptyset(sigset_t*);
int sigfillset(sigset_t*);
int sigaddset(sigset_t*, int);
int sigdelset(sigset_t*, int);
int sigismember(const sigset_t*, int);
int kill(pid_t, int);

#endif
