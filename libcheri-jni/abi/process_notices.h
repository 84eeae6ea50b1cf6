// What a process sandbox can have the JVM log: that something went otherwise than on plain JNI. The sandbox chooses
// only the code, and binary/session/notices.cc has the words. C and C++ share this header.
#ifndef CHERI_JNI_ABI_PROCESS_NOTICES_H
#define CHERI_JNI_ABI_PROCESS_NOTICES_H

enum cheri_jni_notice {
  CHERI_JNI_NOTICE_ADDRESSES,
  CHERI_JNI_NOTICE_BREAK,
  CHERI_JNI_NOTICE_DISCARD,
  CHERI_JNI_NOTICE_EXIT_STATUS,
  CHERI_JNI_NOTICE_HUGE_PAGES,
  CHERI_JNI_NOTICE_REMAP,
  CHERI_JNI_NOTICE_SIGNAL_HANDLER,
  CHERI_JNI_NOTICE_SIGNAL_RAISED,
  CHERI_JNI_NOTICE_THREAD_NOT_SERVED,
  CHERI_JNI_NOTICE_THREAD_NOT_STARTED,
  CHERI_JNI_NOTICES,  // At most 64.
};

#endif
