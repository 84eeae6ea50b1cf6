/* The locks inside the C library. All are recursive, and all zeros is unlocked. */
#ifndef _CHERI_JNI_SYS_LOCK_H
#define _CHERI_JNI_SYS_LOCK_H

typedef struct {
  unsigned __state;
  unsigned __depth;
  unsigned long __owner;
} _LOCK_T;
typedef _LOCK_T _LOCK_RECURSIVE_T;

void __cheri_jni_lock(_LOCK_T*);
int __cheri_jni_try_lock(_LOCK_T*);
void __cheri_jni_unlock(_LOCK_T*);

#define __LOCK_INIT(storage, lock) storage _LOCK_T lock
#define __lock_init(lock) ((void)((lock) = (_LOCK_T){0, 0, 0}))
#define __lock_close(lock) ((void)0)
#define __lock_acquire(lock) __cheri_jni_lock(&(lock))
#define __lock_try_acquire(lock) __cheri_jni_try_lock(&(lock))
#define __lock_release(lock) __cheri_jni_unlock(&(lock))

#define __LOCK_INIT_RECURSIVE __LOCK_INIT
#define __lock_init_recursive __lock_init
#define __lock_close_recursive __lock_close
#define __lock_acquire_recursive __lock_acquire
#define __lock_try_acquire_recursive __lock_try_acquire
#define __lock_release_recursive __lock_release

#endif
