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

[[noreturn]] void refuse_socket_option(int level, int name);

// The socket's SO_RCVTIMEO or SO_SNDTIMEO. Nothing if it has none, or is not a socket.
Cancellation::Timeout socket_timeout(int descriptor, int option);

// Carries out connect, bind or listen, or gives nothing for another call.
std::optional<std::int64_t> serve_network_call(Authority& authority, Cancellation& cancellation, Caller& caller,
                                               Word number, const CallArguments& arguments);

}  // namespace cheri_jni::system_calls
