// How a sandbox of either kind asks for a variable that its environment lacks. C and C++ share this file.
#ifndef CHERI_JNI_ABI_VARIABLE_REQUEST_H
#define CHERI_JNI_ABI_VARIABLE_REQUEST_H

// ioctl(-1, this, name, buffer, size) gives the size of the value with its NUL, or 0 if the sandbox gets none. The
// value is written if it fits. Only learn= gives values; otherwise the host logs what it withheld. It is no system call
// of its own because a container's filter would refuse an unknown one.
enum { CHERI_JNI_VARIABLE_REQUEST = 0x43480100 };

#endif
