#include "libcheri-jni/system/io/network.h"

#include <arpa/inet.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstring>

#include "libcheri-jni/support/text.h"

namespace cheri_jni::system_calls {
namespace {

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t length = sizeof storage;

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
};

// An address and port in the policy's notation, spelled in one way only.
struct Endpoint {
  std::string address;
  std::string port;

  [[nodiscard]] std::string target() const { return text(address, ':', port); }
};

std::string format_address(int family, const void* address) {
  std::array<char, INET6_ADDRSTRLEN> buffer{};
  if (family == AF_INET) {
    return inet_ntop(AF_INET, address, buffer.data(), buffer.size());
  }
  const auto* wide = static_cast<const in6_addr*>(address);
  return IN6_IS_ADDR_V4MAPPED(wide) ? format_address(AF_INET, &wide->s6_addr[12])
                                    : text('[', inet_ntop(AF_INET6, address, buffer.data(), buffer.size()), ']');
}

Endpoint endpoint_of(const SocketAddress& address) {
  if (address.storage.ss_family == AF_INET) {
    sockaddr_in narrow{};
    require(address.length >= sizeof narrow, EINVAL);
    std::memcpy(&narrow, &address.storage, sizeof narrow);
    return {format_address(AF_INET, &narrow.sin_addr), text(ntohs(narrow.sin_port))};
  }
  sockaddr_in6 wide{};
  if (address.storage.ss_family != AF_INET6) {
    refuse(text("use an address of family ", address.storage.ss_family), EAFNOSUPPORT);
  }
  require(address.length >= sizeof wide, EINVAL);
  std::memcpy(&wide, &address.storage, sizeof wide);
  return {format_address(AF_INET6, &wide.sin6_addr), text(ntohs(wide.sin6_port))};
}

Endpoint local_endpoint(int socket) {
  SocketAddress address;
  checked(getsockname(socket, address.get(), &address.length));
  return endpoint_of(address);
}

bool grant_matches(const std::string& grant, const Endpoint& endpoint) {
  const std::size_t colon = grant.rfind(':');
  if (colon == std::string::npos) {
    return false;
  }
  std::string address = grant.substr(0, colon);
  const std::string port = grant.substr(colon + 1);
  if (in6_addr wide{};
      address.starts_with('[') && inet_pton(AF_INET6, address.substr(1, address.size() - 2).c_str(), &wide) == 1) {
    address = format_address(AF_INET6, &wide);
  }
  return (address == "*" || address == endpoint.address) && (port == "*" || port == endpoint.port);
}

class NetworkCall {
 public:
  NetworkCall(Authority& authority, Caller& caller, const CallArguments& arguments)
      : authority_(authority), caller_(caller), arguments_(arguments), socket_(caller.socket(arguments.integer(0))) {}

  int connect(Cancellation& cancellation) {
    SocketAddress address = load_address();
    return caller_.waiting([&] {
      authorize(Request::Kind::kConnect, endpoint_of(address));
      if (::connect(socket_->get(), address.get(), address.length) == 0) {
        return 0;
      }
      require(errno == EINPROGRESS && socket_->emulates_blocking(), errno);
      require(cancellation.wait_until_ready(socket_->get(), POLLOUT, socket_timeout(socket_->get(), SO_SNDTIMEO)),
              EINPROGRESS);
      // Asking again gives the outcome, and leaves the socket as a blocking connect would.
      return checked(::connect(socket_->get(), address.get(), address.length));
    });
  }

  int bind() {
    SocketAddress address = load_address();
    return caller_.waiting([&] {
      authorize(Request::Kind::kListen, endpoint_of(address));
      return checked(::bind(socket_->get(), address.get(), address.length));
    });
  }

  // The kernel picks an address for a socket that has none. One whose connect failed has none, yet still reports its
  // old port, so the address is checked again afterwards.
  int listen() {
    return caller_.waiting([&] {
      const Endpoint before = local_endpoint(socket_->get());
      if (before.port == "0" || !may_listen_at(before)) {
        authorize(Request::Kind::kListen, {before.address, "0"});
      }
      checked(::listen(socket_->get(), arguments_.integer(1)));
      if (!may_listen_at(local_endpoint(socket_->get()))) {
        shutdown(socket_->get(), SHUT_RDWR);
        refuse("listen on a socket whose connect has failed");
      }
      return 0;
    });
  }

 private:
  SocketAddress load_address() {
    SocketAddress address;
    address.length = arguments_.integer(2);
    require(address.length <= sizeof address.storage, EINVAL);
    caller_.memory().read(arguments_.pointer(1),
                          std::as_writable_bytes(std::span(&address.storage, 1)).first(address.length));
    return address;
  }

  [[nodiscard]] bool is_granted(Request::Kind kind, const Endpoint& endpoint) const {
    const auto& grants = kind == Request::Kind::kConnect ? authority_.policy().connect : authority_.policy().listen;
    return std::any_of(grants.begin(), grants.end(), [&](const auto& grant) { return grant_matches(grant, endpoint); });
  }

  // A grant of port 0 is for whichever port the kernel picks.
  [[nodiscard]] bool may_listen_at(const Endpoint& endpoint) const {
    return authority_.is_learning() || is_granted(Request::Kind::kListen, endpoint) ||
           is_granted(Request::Kind::kListen, {endpoint.address, "0"});
  }

  void authorize(Request::Kind kind, const Endpoint& endpoint) {
    require(is_granted(kind, endpoint) || authority_.learn_or_deny({kind, endpoint.target()}), EACCES);
    caller_.ask_application(kind, endpoint.target());
  }

  Authority& authority_;
  Caller& caller_;
  const CallArguments& arguments_;
  std::shared_ptr<OpenFile> socket_;
};

}  // namespace

void refuse_socket_option(int level, int name) {
  refuse(text("use socket option ", name, " at level ", level), ENOPROTOOPT);
}

Cancellation::Timeout socket_timeout(int descriptor, int option) {
  timeval time{};
  socklen_t length = sizeof time;
  if (getsockopt(descriptor, SOL_SOCKET, option, &time, &length) != 0 || (time.tv_sec == 0 && time.tv_usec == 0)) {
    return std::nullopt;
  }
  return duration_of({time.tv_sec, time.tv_usec * 1000});
}

std::optional<std::int64_t> serve_network_call(Authority& authority, Cancellation& cancellation, Caller& caller,
                                               Word number, const CallArguments& arguments) {
  switch (number) {
    case SYS_connect:
      return NetworkCall(authority, caller, arguments).connect(cancellation);
    case SYS_bind:
      return NetworkCall(authority, caller, arguments).bind();
    case SYS_listen:
      return NetworkCall(authority, caller, arguments).listen();
    default:
      return std::nullopt;
  }
}

}  // namespace cheri_jni::system_calls
