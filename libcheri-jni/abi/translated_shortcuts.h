// How a translated sandbox saves a host call. Assembly, C and C++ share this header.
//
// Once a thread has asked for one of these two operations, the host says with each answer whether the thread is settled
// (Host::is_settled). While it is, the guest answers them itself, with zero.
#ifndef CHERI_JNI_ABI_TRANSLATED_SHORTCUTS_H
#define CHERI_JNI_ABI_TRANSLATED_SHORTCUTS_H

#define CHERI_JNI_EXCEPTION_OCCURRED (0x200 + 15)
#define CHERI_JNI_EXCEPTION_CHECK (0x200 + 228)

#endif
