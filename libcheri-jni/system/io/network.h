// The calls that give a socket an address, for both kinds of sandbox. Only TCP is offered: each of its sockets has one
// peer, so no later call needs a check.
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <optional>

#include "libcheri-jni/policy/authority.h"
#include "libcheri-jni/system/core/caller.h"
#include "libcheri-jni/system/core/cancellation.h"
#include "libcheri-jni/system/io/endpoint_policy.h"

namespace cheri_jni::system_calls {

struct SocketOption {
  int level;
  int name;
};

// Those that a sandbox may set. None holds a pointer or a descriptor, changes where packets go, shares another socket's
// port, or makes close wait.
inline constexpr auto kSocketOptions = std::to_array<SocketOption>({
    {SOL_SOCKET, SO_KEEPALIVE},
    {SOL_SOCKET, SO_RCVBUF},
    {SOL_SOCKET, SO_RCVTIMEO},
    {SOL_SOCKET, SO_REUSEADDR},
    {SOL_SOCKET, SO_SNDBUF},
    {SOL_SOCKET, SO_SNDTIMEO},
    {IPPROTO_IPV6, IPV6_V6ONLY},
    {IPPROTO_TCP, TCP_CORK},
    {IPPROTO_TCP, TCP_KEEPCNT},
    {IPPROTO_TCP, TCP_KEEPIDLE},
    {IPPROTO_TCP, TCP_KEEPINTVL},
    {IPPROTO_TCP, TCP_NODELAY},
    {IPPROTO_TCP, TCP_QUICKACK},
    {IPPROTO_TCP, TCP_USER_TIMEOUT},
});

// For what neither kind of sandbox is offered.
[[noreturn]] void refuse_socket_option(GuestInteger<int> level, GuestInteger<int> name);
[[noreturn]] void refuse_socket();
[[noreturn]] void refuse_socket_pair();

// Within a wait.
int connect_socket(Cancellation& cancellation, const OpenFile& socket, const PermittedPeer& peer);
int bind_socket(const OpenFile& socket, const PermittedLocalAddress& local);
int listen_on(const EndpointPolicy& policy, PermittedListener socket, GuestInteger<int> backlog);

// Carries out connect, bind or listen, or gives nothing for another call.
std::optional<std::int64_t> serve_network_call(Authority& authority, Cancellation& cancellation, Caller& caller,
                                               Word number, const CallArguments& arguments);

}  // namespace cheri_jni::system_calls
