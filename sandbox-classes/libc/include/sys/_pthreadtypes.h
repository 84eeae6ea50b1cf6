#ifndef _CHERI_JNI_SYS_PTHREADTYPES_H
#define _CHERI_JNI_SYS_PTHREADTYPES_H

#include <sys/lock.h>

typedef unsigned long pthread_t;
typedef unsigned pthread_key_t;
typedef unsigned pthread_once_t;

typedef struct {
  _LOCK_T __lock;
  int __type;
} pthread_mutex_t;

typedef struct {
  unsigned __sequence;
  unsigned __waiters;
  int __clock;
} pthread_cond_t;

typedef struct {
  unsigned __holders;
  unsigned __waiters;
} pthread_rwlock_t;

typedef struct {
  int __value;
} pthread_attr_t, pthread_mutexattr_t, pthread_condattr_t, pthread_rwlockattr_t;

#endif
