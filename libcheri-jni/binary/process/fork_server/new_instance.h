// The first steps of an instance's process: from the fork server's fork to the guest's untrusted runtime.
#pragma once

#include "libcheri-jni/binary/process/fork_server/protocol.h"

__attribute__((noreturn)) void become_instance(const struct cheri_jni_fork_request* request, const int* descriptors,
                                               pid_t server);

// Tells the JVM that `step` failed with the present errno.
void report_failure(int socket, const char* step);
