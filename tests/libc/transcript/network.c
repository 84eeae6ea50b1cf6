// Addresses as text, and a connection from this program to itself.
#include <arpa/inet.h>
#include <endian.h>
#include <netdb.h>
#include <poll.h>
#include <unistd.h>

#include "transcript.h"

static void addresses(void) {
  static const char* const texts[] = {
      "1.2.3.4", "256.1.1.1",       "01.2.3.4",        "1.2.3",           "::",         "::1",
      "1::",     "1:0:0:2:0:0:0:3", "1:2:3:4:5:6:7:8", "1:2:3:4:5:6:7::", ":1",         "1:::2",
      "1::2::3", "::ffff:1.2.3.4",  "A:0:b::1:",       "12345::",         "1:0:2:3::4", "1:2:3:4::5:6:7:8"};
  for (size_t i = 0; i < 2 * COUNT(texts); ++i) {
    const int family = i % 2 ? AF_INET6 : AF_INET;
    struct in6_addr address;
    char text[INET6_ADDRSTRLEN];
    printf("%s %s\n", texts[i / 2],
           inet_pton(family, texts[i / 2], &address) == 1 ? inet_ntop(family, &address, text, sizeof text) : "bad");
  }
  SHOW(be32toh(inet_addr("10.0.0.1")));
}

void network(void) {
  addresses();
  struct addrinfo* local = NULL;
  SHOW(getaddrinfo("127.0.0.1", "0", &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &local));
  const int server = socket(local->ai_family, local->ai_socktype, 0);
  SHOW(bind(server, local->ai_addr, local->ai_addrlen));
  SHOW(listen(server, 1));
  SHOW(getsockname(server, local->ai_addr, &local->ai_addrlen));
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  SHOW(connect(client, local->ai_addr, local->ai_addrlen));
  freeaddrinfo(local);
  const int accepted = accept(server, NULL, NULL);

  SHOW(sendmsg(client, &(struct msghdr){.msg_iov = (struct iovec[]){{"he", 2}, {"llo", 3}}, .msg_iovlen = 2}, 0));
  SHOW(shutdown(client, SHUT_WR));
  SHOW(poll(&(struct pollfd){accepted, POLLIN, 0}, 1, -1));
  char text[8] = "";
  SHOW(recvmsg(accepted, &(struct msghdr){.msg_iov = (struct iovec[]){{text, 1}, {text + 1, 6}}, .msg_iovlen = 2},
               MSG_WAITALL));
  SHOW_TEXT(text);
  SHOW(recv(accepted, text, 1, 0));
  SHOW(close(accepted) + close(client) + close(server));
}
