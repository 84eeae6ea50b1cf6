// The first steps of an instance's process: from the warden's fork to the untrusted host.
#pragma once

#include "libcheri-jni/process/warden/protocol.h"

__attribute__((noreturn)) void become_instance(const struct cheri_jni_order* order, const int* descriptors,
                                               pid_t warden);

// Tells the JVM that `step` failed with the present errno.
void report_failure(int socket, const char* step);
