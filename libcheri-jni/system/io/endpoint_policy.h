// Every check on a network address that a sandbox names.
#pragma once

#include <sys/socket.h>

#include <string>

#include "libcheri-jni/policy/authority.h"
#include "libcheri-jni/system/core/caller.h"

namespace cheri_jni::system_calls {

// The host's own copy.
struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t length = sizeof storage;

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
};

struct Peer {
  SocketAddress address;
};

// An address and port in the policy's notation, spelled in one way only.
struct Endpoint {
  std::string address;
  std::string port;
};

class EndpointPolicy;
using PermittedPeer = Verified<Peer, EndpointPolicy>;
using PermittedLocalAddress = Verified<SocketAddress, EndpointPolicy>;
using PermittedListener = Verified<int, EndpointPolicy>;  // The host's descriptor.

// For one call.
class EndpointPolicy {
 public:
  EndpointPolicy(Authority& authority, Caller& caller) : authority_(authority), caller_(caller) {}

  // These compare the address with the grants, and ask the application. They may block, and throw CallError.
  PermittedPeer permit_connect(const SocketAddress& address);
  PermittedLocalAddress permit_bind(const SocketAddress& address);
  PermittedListener permit_listen(int socket);

  // Whether a `listen` grant covers the address that the socket has now.
  [[nodiscard]] bool covers_listener(int socket) const;

 private:
  [[nodiscard]] bool is_granted(Request::Kind kind, const Endpoint& endpoint) const;
  [[nodiscard]] bool may_listen_at(const Endpoint& endpoint) const;

  // Gives `value` back if the request is allowed.
  template <typename T>
  Verified<T, EndpointPolicy> permit(Request::Kind kind, const Endpoint& endpoint, const T& value);

  Authority& authority_;
  Caller& caller_;
};

}  // namespace cheri_jni::system_calls
