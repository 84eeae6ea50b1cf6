// System calls on sockets.
#include <stdbool.h>
#include <sys/socket.h>

#include "sandbox-classes/libc/host.h"

int socket(int family, int type, int protocol) { return (int)SYSTEM_CALL(SYS_socket, family, type, protocol); }
int listen(int file, int backlog) { return (int)SYSTEM_CALL(SYS_listen, file, backlog); }
int shutdown(int file, int how) { return (int)SYSTEM_CALL(SYS_shutdown, file, how); }
int accept(int file, struct sockaddr* address, socklen_t* size) { return accept4(file, address, size, 0); }
ssize_t send(int file, const void* data, size_t size, int flags) { return sendto(file, data, size, flags, NULL, 0); }
ssize_t recv(int file, void* data, size_t size, int flags) { return recvfrom(file, data, size, flags, NULL, NULL); }

int socketpair(int family, int type, int protocol, int ends[2]) {
  return (int)SYSTEM_CALL(SYS_socketpair, family, type, protocol, ends);
}

int bind(int file, const struct sockaddr* address, socklen_t size) {
  return (int)SYSTEM_CALL(SYS_bind, file, address, size);
}

int connect(int file, const struct sockaddr* address, socklen_t size) {
  return (int)SYSTEM_CALL(SYS_connect, file, address, size);
}

int accept4(int file, struct sockaddr* address, socklen_t* size, int flags) {
  return (int)SYSTEM_CALL(SYS_accept4, file, address, size, flags);
}

int getsockname(int file, struct sockaddr* address, socklen_t* size) {
  return (int)SYSTEM_CALL(SYS_getsockname, file, address, size);
}

int getpeername(int file, struct sockaddr* address, socklen_t* size) {
  return (int)SYSTEM_CALL(SYS_getpeername, file, address, size);
}

int getsockopt(int file, int level, int name, void* value, socklen_t* size) {
  return (int)SYSTEM_CALL(SYS_getsockopt, file, level, name, value, size);
}

int setsockopt(int file, int level, int name, const void* value, socklen_t size) {
  return (int)SYSTEM_CALL(SYS_setsockopt, file, level, name, value, size);
}

ssize_t sendto(int file, const void* data, size_t size, int flags, const struct sockaddr* to, socklen_t to_size) {
  return SYSTEM_CALL(SYS_sendto, file, data, size, flags, to, to_size);
}

ssize_t recvfrom(int file, void* data, size_t size, int flags, struct sockaddr* from, socklen_t* from_size) {
  return SYSTEM_CALL(SYS_recvfrom, file, data, size, flags, from, from_size);
}

// The broker has neither sendmsg nor recvmsg, as they can pass descriptors. Sockets are streams, so parts can go
// singly.
static ssize_t transfer(long call, int file, const struct msghdr* message, int flags) {
  ssize_t total = 0;
  for (size_t i = 0; i < message->msg_iovlen; ++i) {
    const struct iovec part = message->msg_iov[i];
    const bool must_not_wait = total != 0 && call == SYS_recvfrom && !(flags & MSG_WAITALL);
    const long count =
        RAW_SYSTEM_CALL(call, file, part.iov_base, part.iov_len, flags | (must_not_wait ? MSG_DONTWAIT : 0));
    if (count < 0) {
      return total != 0 ? total : with_errno(count);
    }
    total += count;
    if ((size_t)count < part.iov_len || (count != 0 && (flags & MSG_PEEK))) {
      break;
    }
  }
  return total;
}

ssize_t sendmsg(int file, const struct msghdr* message, int flags) {
  if (message->msg_controllen != 0) {
    unsupported("send control messages");
    return fail(EOPNOTSUPP);
  }
  return transfer(SYS_sendto, file, message, flags);
}

ssize_t recvmsg(int file, struct msghdr* message, int flags) {
  message->msg_namelen = 0;
  message->msg_controllen = 0;
  message->msg_flags = 0;
  return transfer(SYS_recvfrom, file, message, flags);
}
