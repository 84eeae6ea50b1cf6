#include "libcheri-jni/binary/process/fork_server/protocol.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union rights {
  struct cmsghdr header;
  char bytes[CMSG_SPACE(CHERI_JNI_FORK_DESCRIPTORS * sizeof(int))];
};

ssize_t cheri_jni_send_packet(int socket, const void* packet, size_t size, const int* descriptors, size_t count) {
  struct iovec data = {(void*)packet, size};
  struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
  union rights rights = {.bytes = {0}};
  if (count != 0) {
    rights.header.cmsg_len = CMSG_LEN(count * sizeof(int));
    rights.header.cmsg_level = SOL_SOCKET;
    rights.header.cmsg_type = SCM_RIGHTS;
    memcpy(rights.bytes + CMSG_LEN(0), descriptors, count * sizeof(int));
    message.msg_control = &rights;
    message.msg_controllen = CMSG_SPACE(count * sizeof(int));
  }
  return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
}

ssize_t cheri_jni_receive_packet(int socket, void* packet, size_t size, int* descriptors, size_t count) {
  struct iovec data = {packet, size};
  union rights rights = {.bytes = {0}};
  struct msghdr message = {
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = CMSG_LEN(count * sizeof(int))};
  const ssize_t received = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
  for (size_t i = 0; i < count; ++i) {
    descriptors[i] = -1;
  }
  if (received >= 0 && message.msg_controllen != 0 && rights.header.cmsg_type == SCM_RIGHTS && count != 0) {
    memcpy(descriptors, rights.bytes + CMSG_LEN(0), rights.header.cmsg_len - CMSG_LEN(0));
  }
  return received;
}
