// Sockets, in both kinds of sandbox. Every peer is the test itself.
#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <filesystem>

#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/testing/sandbox.h"

namespace cheri_jni::system_calls {
namespace {

using testing::ElementsAre;

sockaddr* generic(sockaddr_in& address) { return reinterpret_cast<sockaddr*>(&address); }
sockaddr_in any_loopback_port() { return {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}}; }

struct LoopbackServer {
  explicit LoopbackServer(int type = SOCK_STREAM) : listener(socket(AF_INET, type | SOCK_CLOEXEC, 0)) {
    socklen_t length = sizeof address;
    EXPECT_EQ(bind(listener.get(), generic(address), length), 0);
    EXPECT_EQ(type == SOCK_STREAM ? listen(listener.get(), 8) : 0, 0);
    EXPECT_EQ(getsockname(listener.get(), generic(address), &length), 0);
  }

  [[nodiscard]] std::string port() const { return text(ntohs(address.sin_port)); }
  [[nodiscard]] bool was_reached() const {
    pollfd waiting{listener.get(), POLLIN, 0};
    return poll(&waiting, 1, 0) == 1;
  }

  Descriptor listener;
  sockaddr_in address = any_loopback_port();
};

struct UnixAddress {
  explicit UnixAddress(const std::string& name) : length(offsetof(sockaddr_un, sun_path) + name.size()) {
    name.copy(address.sun_path, name.size());
  }

  [[nodiscard]] Descriptor serve() const {
    Descriptor listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    EXPECT_EQ(bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), length) + listen(listener.get(), 8), 0);
    return listener;
  }

  sockaddr_un address{AF_UNIX, {}};
  socklen_t length;
};

// One byte, with room for an address and one control message that holds an int.
struct Message {
  explicit Message(Word start) : start_(start) {
    header.msg_iov = static_cast<iovec*>(place(offsetof(Message, vector)));
    header.msg_iovlen = 1;
    vector = {place(offsetof(Message, byte)), 1};
  }

  void address_to(const sockaddr_in& peer) {
    address = peer;
    header.msg_name = place(offsetof(Message, address));
    header.msg_namelen = sizeof address;
  }

  void attach(int level, int type, int number) {
    control = {CMSG_LEN(sizeof value), level, type};
    value = number;
    header.msg_control = place(offsetof(Message, control));
    header.msg_controllen = CMSG_SPACE(sizeof value);
  }

  [[nodiscard]] void* place(std::size_t offset) const { return reinterpret_cast<void*>(start_ + offset); }

  msghdr header{};
  Word length = 0;  // As in struct mmsghdr.
  iovec vector{};
  sockaddr_in address{};
  struct {
    std::size_t length;
    int level, type;
  } control{};
  int value = 0;
  int padding = 0;
  char byte = 'x';
  Word start_;
};

class Sockets : public SandboxTest {
 protected:
  Message new_message() { return Message(sandbox().first_argument_address()); }
  std::int64_t connect_to(const std::string& name) {
    UnixAddress peer(name);
    return call(SYS_connect, call(SYS_socket, AF_UNIX, SOCK_STREAM, 0), &peer.address, peer.length);
  }
  std::int64_t new_socket() { return call(SYS_socket, AF_INET, SOCK_STREAM, 0); }
  std::int64_t connect_to(LoopbackServer& server) {
    return call(SYS_connect, new_socket(), &server.address, sizeof server.address);
  }
};

TEST_F(Sockets, ConnectingNeedsAGrantOfThatPort) {
  LoopbackServer granted;
  LoopbackServer other;
  authority_.granted.connect = {"127.0.0.1:" + granted.port()};
  EXPECT_EQ(connect_to(other), -EACCES);
  EXPECT_FALSE(other.was_reached());
  EXPECT_THAT(authority_.take_ungranted(), ElementsAre("connect 127.0.0.1:" + other.port()));

  const auto client = new_socket();
  ASSERT_EQ(call(SYS_connect, client, &granted.address, sizeof granted.address), 0);
  const Descriptor peer(accept(granted.listener.get(), nullptr, nullptr));
  std::array<char, 4> bytes{};
  EXPECT_EQ(call(SYS_sendto, client, "ping", 4, 0, 0, 0), 4);
  EXPECT_EQ(recv(peer.get(), bytes.data(), 4, MSG_WAITALL), 4);
  EXPECT_EQ(write(peer.get(), "pong", 4), 4);
  EXPECT_EQ(call(SYS_recvfrom, client, &bytes, 4, MSG_WAITALL, 0, 0), 4);
  EXPECT_EQ(std::string(bytes.data(), 4), "pong");
}

TEST_F(Sockets, GrantsMatchByWildcardAndInAnySpelling) {
  LoopbackServer server;
  for (const auto& [grant, result] : std::vector<std::pair<std::string, int>>{{"127.0.0.1:*", 0},
                                                                              {"*:" + server.port(), 0},
                                                                              {"[::ffff:7f00:1]:*", 0},
                                                                              {"127.0.0.10:*", -EACCES},
                                                                              {"[::1]:*", -EACCES}}) {
    restart();
    authority_.granted.connect = {grant};
    EXPECT_EQ(connect_to(server), result) << grant;
  }
}

TEST_F(Sockets, ASendCannotConnect) {
  LoopbackServer server;
  EXPECT_EQ(call(SYS_sendto, new_socket(), "x", 1, MSG_FASTOPEN, &server.address, sizeof server.address), -EACCES);
  EXPECT_EQ(call(SYS_sendto, new_socket(), "x", 1, MSG_NOSIGNAL, &server.address, sizeof server.address), -EPIPE);
  EXPECT_FALSE(server.was_reached());
}

TEST_F(Sockets, OnlyTcpUdpAndUnixAreOffered) {
  authority_.learning = true;
  EXPECT_EQ(call(SYS_socket, AF_INET, SOCK_STREAM, IPPROTO_MPTCP), -EACCES);
  EXPECT_EQ(call(SYS_socket, AF_INET, SOCK_DGRAM, IPPROTO_ICMP), -EACCES);
  EXPECT_EQ(call(SYS_socket, AF_NETLINK, SOCK_RAW, 0), -EACCES);
  int enabled = 1;
  EXPECT_EQ(call(SYS_setsockopt, new_socket(), IPPROTO_IP, IP_FREEBIND, &enabled, sizeof enabled), -ENOPROTOOPT);
  EXPECT_EQ(call(SYS_setsockopt, new_socket(), SOL_SOCKET, SO_REUSEPORT, &enabled, sizeof enabled), 0);
  linger wait{1, 31};
  EXPECT_EQ(call(SYS_setsockopt, new_socket(), SOL_SOCKET, SO_LINGER, &wait, sizeof wait), -EINVAL);
  wait.l_linger = 0;
  EXPECT_EQ(call(SYS_setsockopt, new_socket(), SOL_SOCKET, SO_LINGER, &wait, sizeof wait), 0);
}

TEST_F(Sockets, ListeningNeedsAGrant) {
  sockaddr_in address = any_loopback_port();
  socklen_t length = sizeof address;
  const auto client_end = new_socket();
  EXPECT_EQ(call(SYS_bind, client_end, &address, length), 0) << "Nobody can reach it yet.";
  EXPECT_EQ(call(SYS_listen, client_end, 1), -EACCES);
  LoopbackServer taken;
  EXPECT_EQ(call(SYS_bind, new_socket(), &taken.address, length), -EACCES);
  EXPECT_THAT(authority_.take_ungranted(), ElementsAre("listen 127.0.0.1:0", "listen 127.0.0.1:" + taken.port()));

  restart();
  authority_.granted.listen = {"127.0.0.1:0"};
  EXPECT_EQ(call(SYS_listen, new_socket(), 1), -EACCES) << "The kernel would bind it to every address.";
  const auto listener = new_socket();
  ASSERT_EQ(call(SYS_bind, listener, &address, length), 0);
  ASSERT_EQ(call(SYS_listen, listener, 1), 0);
  ASSERT_EQ(call(SYS_getsockname, listener, &address, &length), 0);
  const Descriptor client(socket(AF_INET, SOCK_STREAM, 0));
  ASSERT_EQ(connect(client.get(), generic(address), length), 0);
  EXPECT_GE(call(SYS_accept4, listener, &address, &length, SOCK_CLOEXEC), 0);
}

TEST_F(Sockets, TheApplicationCanVetoAConnection) {
  LoopbackServer server;
  authority_.granted.connect = {"127.0.0.1:*"};
  authority_.set_application([](const Request&) { return false; });
  EXPECT_EQ(connect_to(server), -EACCES);
  EXPECT_FALSE(server.was_reached());
  EXPECT_THAT(authority_.take_questions(), ElementsAre("connect 127.0.0.1:" + server.port()));
}

TEST_F(Sockets, EachDatagramNeedsAGrantForUdp) {
  LoopbackServer granted(SOCK_DGRAM);
  LoopbackServer other(SOCK_DGRAM);
  authority_.granted.connect = {"udp:127.0.0.1:" + granted.port(), "127.0.0.1:*", "tcp:127.0.0.1:*"};
  const auto socket = call(SYS_socket, AF_INET, SOCK_DGRAM, 0);
  Message message = new_message();
  message.address_to(other.address);
  EXPECT_EQ(call(SYS_sendto, socket, "x", 1, 0, &other.address, sizeof other.address), -EACCES);
  EXPECT_EQ(call(SYS_sendmsg, socket, &message, 0), -EACCES);
  EXPECT_EQ(call(SYS_sendmmsg, socket, &message, 1, 0), -EACCES);
  EXPECT_EQ(call(SYS_connect, socket, &other.address, sizeof other.address), -EACCES);
  message.address.sin_family = AF_UNSPEC;  // Linux would take it for AF_INET.
  EXPECT_EQ(call(SYS_sendmsg, socket, &message, 0), -EAFNOSUPPORT);
  EXPECT_FALSE(other.was_reached());
  EXPECT_THAT(authority_.take_ungranted(), testing::Each("connect udp:127.0.0.1:" + other.port()));

  message.address_to(granted.address);
  ASSERT_EQ(call(SYS_sendmmsg, socket, &message, 1, 0), 1);
  sockaddr_in sender{};
  socklen_t length = sizeof sender;
  char byte = 0;
  ASSERT_EQ(recvfrom(granted.listener.get(), &byte, 1, 0, generic(sender), &length), 1);
  ASSERT_EQ(sendto(granted.listener.get(), "yz", 2, 0, generic(sender), length), 2);
  message.address = {};
  EXPECT_EQ(call(SYS_recvmsg, socket, &message, MSG_TRUNC), 2);
  EXPECT_EQ(message.byte, 'y');
  EXPECT_EQ(message.address.sin_port, granted.address.sin_port);
  EXPECT_EQ(message.header.msg_flags, MSG_TRUNC);

  message.attach(IPPROTO_IP, IP_RETOPTS, 0);
  EXPECT_EQ(call(SYS_sendmsg, socket, &message, 0), -EPERM) << "It could route the packet elsewhere.";
}

TEST_F(Sockets, ReceivingDatagramsNeedsAGrant) {
  sockaddr_in address = any_loopback_port();
  authority_.granted.listen = {"127.0.0.1:*"};
  EXPECT_EQ(call(SYS_bind, call(SYS_socket, AF_INET, SOCK_DGRAM, 0), &address, sizeof address), -EACCES);
  EXPECT_THAT(authority_.take_ungranted(), ElementsAre("listen udp:127.0.0.1:0"));
  restart();
  authority_.granted.listen = {"udp:127.0.0.1:0"};
  EXPECT_EQ(call(SYS_bind, call(SYS_socket, AF_INET, SOCK_DGRAM, 0), &address, sizeof address), 0);
}

TEST_F(Sockets, AFailedSendGivesNoPortToReceiveOn) {
  const auto deaf = call(SYS_socket, AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
  EXPECT_EQ(call(SYS_write, deaf, "x", 1), -EDESTADDRREQ);
  sockaddr_in address{};
  socklen_t length = sizeof address;
  ASSERT_EQ(call(SYS_getsockname, deaf, &address, &length), 0);
  address.sin_addr = any_loopback_port().sin_addr;
  LoopbackServer sender(SOCK_DGRAM);
  ASSERT_EQ(sendto(sender.listener.get(), "x", 1, 0, generic(address), length), 1);
  // Once a later datagram has arrived, so would that one have.
  unsigned char byte = 0;
  ASSERT_EQ(sendto(sender.listener.get(), "x", 1, 0, generic(sender.address), length), 1);
  ASSERT_EQ(recv(sender.listener.get(), &byte, 1, 0), 1);
  EXPECT_EQ(call(SYS_read, deaf, &byte, 1), -EAGAIN);
}

TEST_F(Sockets, JoiningAMulticastGroupNeedsAGrantToReceiveDatagrams) {
  ip_mreq group{{htonl(0xEFFF0001)}, any_loopback_port().sin_addr};
  const auto join = [&](int type) {
    return call(SYS_setsockopt, call(SYS_socket, AF_INET, type, 0), IPPROTO_IP, IP_ADD_MEMBERSHIP, &group,
                sizeof group);
  };
  EXPECT_EQ(join(SOCK_DGRAM), -EACCES);
  EXPECT_THAT(authority_.take_ungranted(), ElementsAre("listen udp:0.0.0.0:0"));
  restart();
  authority_.granted.listen = {"udp:127.0.0.1:5353"};
  EXPECT_EQ(join(SOCK_STREAM), -EPROTO);
  EXPECT_EQ(join(SOCK_DGRAM), 0);
}

TEST_F(Sockets, AUnixSocketNeedsTheRightToWriteItsPath) {
  grant_directories();
  const std::array servers{UnixAddress(at("in/socket")).serve(), UnixAddress(at("out/socket")).serve(),
                           UnixAddress(at("out/.java_pid1")).serve()};
  put_link("out/link", "../in/socket");
  EXPECT_EQ(connect_to(at("in/socket")), -EACCES);
  EXPECT_EQ(connect_to(at("out/link")), -EACCES);
  EXPECT_THAT(authority_.take_ungranted(), testing::Each("write " + at("in/socket")));
  EXPECT_EQ(connect_to(at("out/.java_pid1")), -EACCES);
  EXPECT_EQ(call(SYS_rename, at("out/.java_pid1"), at("out/other")), -EACCES);
  EXPECT_EQ(connect_to(at("out/socket")), 0);

  const auto listener = call(SYS_socket, AF_UNIX, SOCK_STREAM, 0);
  UnixAddress outside(at("in/own"));
  UnixAddress inside(at("out/own"));
  EXPECT_EQ(call(SYS_bind, listener, &outside.address, outside.length), -EACCES);
  EXPECT_FALSE(has("in/own"));
  ASSERT_EQ(call(SYS_bind, listener, &inside.address, inside.length), 0);
  socklen_t length = sizeof outside.address;
  EXPECT_EQ(call(SYS_getsockname, listener, &outside.address, &length), 0);
  EXPECT_EQ(outside.address.sun_path, at("out/own"));
}

TEST_F(Sockets, AGrantOfASharedDirectoryOpensOnlyTheSandboxsOwnSockets) {
  grant_directories();
  std::filesystem::permissions(at("out"), std::filesystem::perms::sticky_bit, std::filesystem::perm_options::add);
  const Descriptor service = UnixAddress(at("out/service")).serve();
  EXPECT_EQ(connect_to(at("out/service")), -EACCES);
  EXPECT_THAT(authority_.take_ungranted(), ElementsAre("write " + at("out/service")));
  const auto listener = call(SYS_socket, AF_UNIX, SOCK_STREAM, 0);
  UnixAddress own(at("out/own"));
  ASSERT_EQ(call(SYS_bind, listener, &own.address, own.length), 0);
  ASSERT_EQ(call(SYS_listen, listener, 1), 0);
  EXPECT_EQ(connect_to(at("out/own")), 0);
  restart();
  authority_.granted.write.push_back(at("out/service"));
  EXPECT_EQ(connect_to(at("out/service")), 0);
}

TEST_F(Sockets, ASocketThatGetsTheInodeOfADeletedOneIsNotTheSandboxsOwn) {
  grant_directories();
  std::filesystem::permissions(at("out"), std::filesystem::perms::sticky_bit, std::filesystem::perm_options::add);
  const auto listener = call(SYS_socket, AF_UNIX, SOCK_STREAM, 0);
  UnixAddress own(at("out/own"));
  ASSERT_EQ(call(SYS_bind, listener, &own.address, own.length), 0);
  ASSERT_EQ(call(SYS_listen, listener, 1), 0);
  // Only its time would tell a later one apart.
  std::filesystem::last_write_time(at("out/own"),
                                   std::filesystem::last_write_time(at("out/own")) + std::chrono::hours(1));
  EXPECT_EQ(connect_to(at("out/own")), -EACCES);
  EXPECT_THAT(authority_.take_ungranted(), ElementsAre("write " + at("out/own")));
}

TEST_F(Sockets, AnAbstractNameThatTheKernelPicksCannotBeListenedOn) {
  grant_directories();
  UnixAddress closed(at("out/closed"));
  static_cast<void>(closed.serve());
  const auto socket = call(SYS_socket, AF_UNIX, SOCK_STREAM, 0);
  int enabled = 1;
  ASSERT_EQ(call(SYS_setsockopt, socket, SOL_SOCKET, SO_PASSCRED, &enabled, sizeof enabled), 0);
  ASSERT_EQ(call(SYS_connect, socket, &closed.address, closed.length), -ECONNREFUSED);
  EXPECT_EQ(call(SYS_listen, socket, 1), -EACCES);
}

TEST_F(Sockets, AnAbstractSocketNeedsAGrantOfItsName) {
  const Descriptor server = UnixAddress('\0' + root_).serve();
  authority_.granted.connect = {"*:*", "tcp:*:*", "@other*"};
  authority_.granted.write = {root_};
  EXPECT_EQ(connect_to('\0' + root_), -EACCES);
  EXPECT_THAT(authority_.take_ungranted(), ElementsAre("connect @" + root_));
  restart();
  authority_.granted.connect = {'@' + root_.substr(0, 4) + '*'};
  EXPECT_EQ(connect_to('\0' + root_), 0);
}

TEST_F(Sockets, OnlyADescriptorThatTheSandboxMayUseCanBeSent) {
  grant_directories();
  const Descriptor java(open(at("secret").c_str(), O_RDONLY));
  std::array<int, 2> pair{};
  ASSERT_EQ(call(SYS_socketpair, AF_UNIX, SOCK_DGRAM, 0, &pair), 0);
  Message message = new_message();
  message.attach(SOL_SOCKET, SCM_RIGHTS, java.get());
  EXPECT_EQ(call(SYS_sendmsg, pair[0], &message, 0), -EACCES);
  message.value = STDOUT_FILENO;
  EXPECT_EQ(call(SYS_sendmsg, pair[0], &message, 0), -EBADF);

  const auto own = message.value = static_cast<int>(call(SYS_open, at("in/file"), O_RDONLY));
  ASSERT_EQ(call(SYS_sendmsg, pair[0], &message, 0), 1);
  ASSERT_EQ(call(SYS_recvmsg, pair[1], &message, 0), 1);
  EXPECT_NE(message.value, own);
  std::array<unsigned char, 2> bytes{};
  EXPECT_EQ(call(SYS_read, message.value, bytes.data(), 1), 1);
  EXPECT_EQ(read(message.value, &bytes[1], 1), 1);
  EXPECT_THAT(bytes, ElementsAre('p', 'u'));
}

TEST_F(Sockets, JavasSocketNeedsAGrantThatNamesItsProtocol) {
  LoopbackServer server;
  const Descriptor java(socket(AF_INET, SOCK_STREAM, 0));
  authority_.granted.connect = {"127.0.0.1:*"};
  EXPECT_EQ(call(SYS_dup, java.get()), -EBADF) << "It could be connected to anything later.";
  ASSERT_EQ(connect(java.get(), generic(server.address), sizeof server.address), 0);
  const Descriptor peer(accept4(server.listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  EXPECT_EQ(call(SYS_write, java.get(), "x", 1), -EACCES);
  restart();
  authority_.granted.connect = {"tcp:127.0.0.1:" + server.port()};
  EXPECT_EQ(call(SYS_sendto, java.get(), "y", 1, 0, 0, 0), 1);
  char byte = 0;
  EXPECT_EQ(read(peer.get(), &byte, 1), 1);
  EXPECT_EQ(byte, 'y');
}

TEST_F(Sockets, JavasConnectionNeedsTheGrantOfItsOwnEnd) {
  LoopbackServer server;
  ASSERT_EQ(fcntl(server.listener.get(), F_SETFD, 0), 0);
  const Descriptor client(socket(AF_INET, SOCK_STREAM, 0));
  ASSERT_EQ(connect(client.get(), generic(server.address), sizeof server.address), 0);
  const Descriptor accepted(accept(server.listener.get(), nullptr, nullptr));
  const Descriptor datagrams(socket(AF_INET, SOCK_DGRAM, 0));
  ASSERT_EQ(connect(datagrams.get(), generic(server.address), sizeof server.address), 0);
  const Descriptor undecided(socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address = any_loopback_port();
  ASSERT_EQ(bind(undecided.get(), generic(address), sizeof address), 0);

  authority_.granted.listen = {"tcp:127.0.0.1:*", "udp:127.0.0.1:*"};
  EXPECT_EQ(call(SYS_dup, client.get()), -EACCES);
  EXPECT_EQ(call(SYS_dup, datagrams.get()), -EACCES);
  EXPECT_THAT(authority_.take_ungranted(),
              ElementsAre("connect tcp:127.0.0.1:" + server.port(), "connect udp:127.0.0.1:" + server.port()));
  EXPECT_EQ(call(SYS_dup, undecided.get()), -EBADF);
  EXPECT_GE(call(SYS_dup, accepted.get()), 0);
  EXPECT_GE(call(SYS_dup, server.listener.get()), 0);

  restart();
  authority_.granted.listen.clear();
  authority_.granted.connect = {"tcp:127.0.0.1:*"};
  EXPECT_EQ(call(SYS_dup, accepted.get()), -EACCES);
  EXPECT_THAT(authority_.take_ungranted(), ElementsAre("listen tcp:127.0.0.1:" + server.port()));
  EXPECT_GE(call(SYS_dup, client.get()), 0);
}

TEST_F(Sockets, AnEventLoopWorks) {
  const auto set = call(SYS_epoll_create1, EPOLL_CLOEXEC);
  const auto counter = call(SYS_eventfd2, 0, O_NONBLOCK);
  const auto timer = call(SYS_timerfd_create, CLOCK_MONOTONIC, 0);
  epoll_event event{EPOLLIN, {.u64 = 1}};
  ASSERT_EQ(call(SYS_epoll_ctl, set, EPOLL_CTL_ADD, counter, &event), 0);
  event.data.u64 = 2;
  ASSERT_EQ(call(SYS_epoll_ctl, set, EPOLL_CTL_ADD, timer, &event), 0);
  EXPECT_EQ(call(SYS_epoll_wait, set, &event, 1, 0), 0);
  Word count = 5;
  EXPECT_EQ(call(SYS_write, counter, &count, sizeof count), 8);
  EXPECT_EQ(call(SYS_epoll_wait, set, &event, 1, -1), 1);
  EXPECT_EQ(Word{event.data.u64}, 1U);
  EXPECT_EQ(call(SYS_close, counter), 0);
  itimerspec soon{{}, {0, 1000}};
  EXPECT_EQ(call(SYS_timerfd_settime, timer, 0, &soon, 0), 0);
  EXPECT_EQ(call(SYS_epoll_pwait2, set, &event, 1, 0, 0, 0), 1);
  EXPECT_EQ(Word{event.data.u64}, 2U);
}

}  // namespace
}  // namespace cheri_jni::system_calls
