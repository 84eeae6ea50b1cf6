// A process's side of libcheri-jni/abi/region_files.h.
#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "sandbox-classes/binary-guest/runtime.h"

union one_descriptor {
  struct cmsghdr header;
  char bytes[CMSG_SPACE(sizeof(int))];
};

static long exchange(long call, struct msghdr* message, int flags) {
  long result = -EINTR;
  while (result == -EINTR) {
    result = RAW_SYSCALL(call, CHERI_JNI_FILES_DESCRIPTOR, message, flags);
  }
  return result == 0 ? -EPIPE : result;
}

static long receive_answer(void) {
  int32_t error = 0;
  union one_descriptor rights = {.bytes = {0}};
  struct iovec data = {&error, sizeof error};
  struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
  const long size = exchange(SYS_recvmsg, &message, MSG_CMSG_CLOEXEC);
  if (size < 0 || error != 0) {
    return size < 0 ? size : -error;
  }
  if ((message.msg_flags & MSG_CTRUNC) != 0) {
    return -EMFILE;
  }
  int file = 0;
  memcpy(&file, rights.bytes + CMSG_LEN(0), sizeof file);
  return file;
}

long receive_pool_file(void) { return receive_answer(); }

long ask_about_file(const struct cheri_jni_file_request* request, int file) {
  static uint32_t files_lock;
  static bool has_asked;
  HOLD_UNTIL_RETURN(files_lock);
  if (!has_asked) {
    has_asked = true;
    send_event(CHERI_JNI_EVENT_FILES);
  }
  union one_descriptor rights = {
      .header = {.cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
  memcpy(rights.bytes + CMSG_LEN(0), &file, sizeof file);
  struct iovec data = {(void*)request, sizeof *request};
  struct msghdr message = {
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = file != NO_FILE ? sizeof rights : 0};
  const long sent = exchange(SYS_sendmsg, &message, MSG_NOSIGNAL);
  return sent < 0 ? sent : receive_answer();
}
