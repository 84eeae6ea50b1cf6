#include "libcheri-jni/system/io/network.h"

#include <sys/syscall.h>

#include "libcheri-jni/support/text.h"

namespace cheri_jni::system_calls {
namespace {

SocketAddress copy_address(Caller& caller, const CallArguments& arguments) {
  SocketAddress address;
  address.length = require_up_to(arguments.integer(2), sizeof address.storage);
  caller.memory().read(arguments.pointer(1),
                       std::as_writable_bytes(std::span(&address.storage, 1)).first(address.length));
  return address;
}

}  // namespace

void refuse_socket_option(GuestInteger<int> level, GuestInteger<int> name) {
  refuse(text("use socket option ", name.unchecked(), " at level ", level.unchecked()), ENOPROTOOPT);
}

void refuse_socket() { refuse("make a socket other than TCP"); }
void refuse_socket_pair() { refuse("make a pair of sockets other than Unix streams"); }

int connect_socket(Cancellation& cancellation, const OpenFile& socket, const PermittedPeer& peer) {
  const auto attempt = [&] { return connect(socket.get(), peer->address.get(), peer->address.length); };
  if (attempt() == 0) {
    return 0;
  }
  require(errno == EINPROGRESS && socket.emulates_blocking(), errno);
  require(cancellation.wait_until_ready(socket.get(), POLLOUT, socket_timeout(socket.get(), SO_SNDTIMEO)), EINPROGRESS);
  return checked(attempt());  // Asking again gives the outcome, and leaves the socket as a blocking connect would.
}

int bind_socket(const OpenFile& socket, const PermittedLocalAddress& local) {
  return checked(bind(socket.get(), local->get(), local->length));
}

// A socket whose connect failed has no address, yet still reports its old port. So the address is checked again once
// the kernel has picked one.
int listen_on(const EndpointPolicy& policy, PermittedListener socket, GuestInteger<int> backlog) {
  checked(listen(*socket, backlog.unchecked()));
  if (!policy.covers_listener(*socket)) {
    shutdown(*socket, SHUT_RDWR);
    refuse("listen on a socket whose connect has failed");
  }
  return 0;
}

std::optional<std::int64_t> serve_network_call(Authority& authority, Cancellation& cancellation, Caller& caller,
                                               Word number, const CallArguments& arguments) {
  if (number != SYS_connect && number != SYS_bind && number != SYS_listen) {
    return std::nullopt;
  }
  EndpointPolicy policy(authority, caller);
  const auto socket = caller.socket(arguments.integer(0));
  if (number == SYS_listen) {
    return caller.waiting([&] { return listen_on(policy, policy.permit_listen(socket->get()), arguments.integer(1)); });
  }
  const SocketAddress address = copy_address(caller, arguments);
  return caller.waiting([&] {
    return number == SYS_connect ? connect_socket(cancellation, *socket, policy.permit_connect(address))
                                 : bind_socket(*socket, policy.permit_bind(address));
  });
}

}  // namespace cheri_jni::system_calls
