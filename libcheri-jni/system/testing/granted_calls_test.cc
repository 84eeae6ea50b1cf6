// The network, standard streams and named system calls, in both kinds of sandbox. Every peer is the test itself.
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/testing/sandbox.h"

namespace cheri_jni::system_calls {
namespace {

using testing::ElementsAre;

sockaddr* generic(sockaddr_in& address) { return reinterpret_cast<sockaddr*>(&address); }
sockaddr_in any_loopback_port() { return {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}}; }

struct LoopbackServer {
  LoopbackServer() {
    socklen_t length = sizeof address;
    EXPECT_EQ(bind(listener.get(), generic(address), length), 0);
    EXPECT_EQ(listen(listener.get(), 8), 0);
    EXPECT_EQ(getsockname(listener.get(), generic(address), &length), 0);
  }

  [[nodiscard]] std::string port() const { return text(ntohs(address.sin_port)); }
  [[nodiscard]] bool was_reached() const {
    pollfd waiting{listener.get(), POLLIN, 0};
    return poll(&waiting, 1, 0) == 1;
  }

  Descriptor listener{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  sockaddr_in address = any_loopback_port();
};

class GrantedCalls : public SandboxTest {
 protected:
  std::int64_t new_socket() { return call(SYS_socket, AF_INET, SOCK_STREAM, 0); }
  std::int64_t connect_to(LoopbackServer& server) {
    return call(SYS_connect, new_socket(), &server.address, sizeof server.address);
  }
};

TEST_F(GrantedCalls, ConnectingNeedsAGrantOfThatPort) {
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

TEST_F(GrantedCalls, GrantsMatchByWildcardAndInAnySpelling) {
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

TEST_F(GrantedCalls, ASendCannotConnect) {
  LoopbackServer server;
  EXPECT_THAT(call(SYS_sendto, new_socket(), "x", 1, MSG_FASTOPEN, &server.address, sizeof server.address),
              testing::AnyOf(-EPERM, -EOPNOTSUPP));
  EXPECT_EQ(call(SYS_sendto, new_socket(), "x", 1, MSG_NOSIGNAL, &server.address, sizeof server.address), -EPIPE);
  EXPECT_FALSE(server.was_reached());
}

TEST_F(GrantedCalls, OnlyTcpIsOffered) {
  authority_.learning = true;
  std::array<int, 2> pair{};
  EXPECT_EQ(call(SYS_socket, AF_INET, SOCK_DGRAM, 0), -EACCES);
  EXPECT_EQ(call(SYS_socket, AF_INET, SOCK_STREAM, IPPROTO_MPTCP), -EACCES);
  EXPECT_EQ(call(SYS_socket, AF_UNIX, SOCK_STREAM, 0), -EACCES);
  EXPECT_EQ(call(SYS_socket, AF_NETLINK, SOCK_RAW, 0), -EACCES);
  EXPECT_EQ(call(SYS_socketpair, AF_UNIX, SOCK_DGRAM, 0, &pair), -EACCES);
  EXPECT_EQ(call(SYS_socketpair, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, &pair), 0);
  int enabled = 1;
  EXPECT_EQ(call(SYS_setsockopt, new_socket(), SOL_SOCKET, SO_REUSEPORT, &enabled, sizeof enabled), -ENOPROTOOPT);
  EXPECT_EQ(call(SYS_setsockopt, new_socket(), SOL_SOCKET, SO_REUSEADDR, &enabled, sizeof enabled), 0);
}

TEST_F(GrantedCalls, ListeningNeedsAGrant) {
  sockaddr_in address = any_loopback_port();
  socklen_t length = sizeof address;
  EXPECT_EQ(call(SYS_bind, new_socket(), &address, length), -EACCES);
  EXPECT_THAT(authority_.take_ungranted(), ElementsAre("listen 127.0.0.1:0"));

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

TEST_F(GrantedCalls, TheApplicationCanVetoAConnection) {
  LoopbackServer server;
  authority_.granted.connect = {"127.0.0.1:*"};
  authority_.set_application([](const Request&) { return false; });
  EXPECT_EQ(connect_to(server), -EACCES);
  EXPECT_FALSE(server.was_reached());
  EXPECT_THAT(authority_.take_questions(), ElementsAre("connect 127.0.0.1:" + server.port()));
}

TEST_F(GrantedCalls, AFurtherCallNeedsItsName) {
  EXPECT_EQ(call(SYS_getppid), -ENOSYS);
  EXPECT_THAT(authority_.take_ungranted(), ElementsAre("call getppid"));
  restart();
  authority_.granted.system_calls = {"getppid"};
  EXPECT_GE(call(SYS_getppid), 0);
  EXPECT_THAT(authority_.take_ungranted(), testing::IsEmpty());
}

TEST_F(GrantedCalls, OtherCallsCannotBeGrantedAndAreLoggedOnce) {
  authority_.learning = true;
  authority_.granted.system_calls = {"mknod"};
  testing::internal::CaptureStderr();
  EXPECT_EQ(call(SYS_mknod, at("out/fifo"), S_IFIFO, 0), -ENOSYS);
  EXPECT_EQ(call(SYS_mknod, at("out/fifo"), S_IFIFO, 0), -ENOSYS);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::MatchesRegex("cheri-jni: sandbox \"[A-Za-z]+\" may not make system call (mknod|133). No policy "
                                    "allows that.\n"));
  EXPECT_FALSE(has("out/fifo"));
}

TEST_F(GrantedCalls, TheApplicationCanVetoGetpidAndOutput) {
  std::atomic<bool> agrees = false;
  authority_.set_application([&](const Request&) { return agrees.load(); });
  EXPECT_EQ(call(SYS_getpid), -EPERM);
  EXPECT_EQ(call(SYS_write, STDOUT_FILENO, "x", 1), -EACCES);
  EXPECT_THAT(authority_.take_questions(), ElementsAre("call getpid", "write-descriptor 1"));
  agrees = true;
  EXPECT_GT(call(SYS_getpid), 0);
}

TEST_F(GrantedCalls, StandardStreamsCanOnlyBeAppendedTo) {
  testing::internal::CaptureStdout();  // To a file.
  std::array<char, 8> bytes{};
  const auto first = call(SYS_write, STDOUT_FILENO, "one ", 4);
  call(SYS_lseek, STDOUT_FILENO, 0, SEEK_SET);
  call(SYS_ftruncate, STDOUT_FILENO, 0);
  call(SYS_pwrite64, STDOUT_FILENO, "BAD", 3, 0);
  call(SYS_fcntl, STDOUT_FILENO, F_SETFL, O_NONBLOCK);
  const auto read_back = call(SYS_pread64, STDOUT_FILENO, &bytes, bytes.size(), 0);
  call(SYS_write, STDOUT_FILENO, "two", 3);
  call(SYS_close, STDOUT_FILENO);
  const int flags = fcntl(STDOUT_FILENO, F_GETFL);
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "one two");
  EXPECT_EQ(first, 4);
  EXPECT_LE(read_back, 0);
  EXPECT_EQ(flags & O_NONBLOCK, 0);
}

}  // namespace
}  // namespace cheri_jni::system_calls
