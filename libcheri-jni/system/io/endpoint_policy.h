// Every check on a socket address that a sandbox names.
#pragma once

#include <sys/socket.h>

#include <memory>
#include <string>

#include "libcheri-jni/policy/authority.h"
#include "libcheri-jni/system/core/caller.h"
#include "libcheri-jni/system/files/file_system.h"

namespace cheri_jni::system_calls {

// The host's own copy.
struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t length = sizeof storage;

  static SocketAddress load(Caller& caller, GuestPointer from, GuestInteger<int> length);

  // As accept does: the sandbox's length says how much room it has, and is set to how much there was.
  void store(Caller& caller, GuestPointer to, GuestPointer length_pointer) const;

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }

  // Empty unless it is a Unix socket's name in the file system.
  [[nodiscard]] std::string path() const;
};

struct Peer {
  SocketAddress address;
  std::shared_ptr<Descriptor> pinned = nullptr;  // The Unix socket that `address` is an alias of.
};

// An address and port in the policy's notation, spelled in one way only. An abstract name is an address with no port.
struct Endpoint {
  std::string address;
  std::string port;
};

class EndpointPolicy;
using PermittedPeer = Verified<Peer, EndpointPolicy>;
using PermittedLocalAddress = Verified<SocketAddress, EndpointPolicy>;
using PermittedSocket = Verified<int, EndpointPolicy>;  // The host's descriptor.

int socket_option(int socket, int name);

// For a new UDP socket. It receives nothing unless the policy has some grant for UDP.
void drop_ungranted_datagrams(const Authority& authority, int socket);

// For one call on one socket. All may block, and throw CallError.
class EndpointPolicy {
 public:
  EndpointPolicy(Authority& authority, FileSystem& files, Caller& caller, const OpenFile& socket);

  // These compare the address with the grants, and ask the application. The first is for sending to it too. A path to
  // bind to is FileSystem's to check.
  PermittedPeer permit_connect(const SocketAddress& address);
  PermittedLocalAddress permit_bind(const SocketAddress& address);
  PermittedSocket permit_listen();

  // For joining a multicast group, which tells the network so.
  PermittedSocket permit_membership();

  // For a socket that Java opened, by the grant that the sandbox would have needed to make it.
  PermittedSocket permit_javas_socket();

  // Whether a `listen` grant covers the address that the socket has now.
  [[nodiscard]] bool covers_listener() const;

 private:
  [[nodiscard]] Endpoint endpoint_of(const SocketAddress& address) const;
  [[nodiscard]] bool is_granted(Request::Kind kind, const Endpoint& endpoint) const;
  [[nodiscard]] bool may_listen_at(const Endpoint& endpoint) const;
  Approval permit(Request::Kind kind, const Endpoint& endpoint);

  template <typename T>
  static Verified<T, EndpointPolicy> approved(Approval /*approval*/, T value) {
    return Verified<T, EndpointPolicy>(std::move(value));
  }

  Authority& authority_;
  FileSystem& files_;
  Caller& caller_;
  const int socket_;
  const bool is_javas_;
  const int family_;
  const int protocol_;
};

}  // namespace cheri_jni::system_calls
