#include "libcheri-jni/system/io/endpoint_policy.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <sys/un.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <filesystem>

#include "libcheri-jni/support/text.h"

namespace cheri_jni::system_calls {
namespace {

using enum Request::Kind;

std::string format_address(int family, const void* address) {
  std::array<char, INET6_ADDRSTRLEN> buffer{};
  if (family == AF_INET) {
    return inet_ntop(AF_INET, address, buffer.data(), buffer.size());
  }
  const auto* wide = static_cast<const in6_addr*>(address);
  return IN6_IS_ADDR_V4MAPPED(wide) ? format_address(AF_INET, &wide->s6_addr[12])
                                    : text('[', inet_ntop(AF_INET6, address, buffer.data(), buffer.size()), ']');
}

// An abstract name starts with NUL.
std::string_view unix_name(const SocketAddress& address) {
  constexpr std::size_t kStart = offsetof(sockaddr_un, sun_path);
  require(address.length >= kStart && address.length <= sizeof(sockaddr_un), EINVAL);
  return {reinterpret_cast<const char*>(&address.storage) + kStart, address.length - kStart};
}

SocketAddress address_at(decltype(getsockname)* end, int socket) {
  SocketAddress address;
  address.length = end(socket, address.get(), &address.length) == 0 ? address.length : 0;
  return address;
}

// `grant` has no protocol in front.
bool grant_matches(std::string_view grant, const Endpoint& endpoint) {
  if (grant.starts_with('@') || endpoint.port.empty()) {
    return grant.starts_with('@') &&
           (grant.ends_with('*') ? endpoint.address.starts_with(grant.substr(0, grant.size() - 1))
                                 : endpoint.address == grant);
  }
  const std::size_t colon = grant.rfind(':');
  std::string address(grant.substr(0, colon));
  const std::string_view port = grant.substr(colon + 1);
  if (in6_addr wide{};
      address.starts_with('[') && inet_pton(AF_INET6, address.substr(1, address.size() - 2).c_str(), &wide) == 1) {
    address = format_address(AF_INET6, &wide);
  }
  return (address == "*" || address == endpoint.address) && (port == "*" || port == endpoint.port);
}

bool has_grant_for_udp(const std::vector<std::string>& grants) {
  return std::ranges::any_of(grants, [](const std::string& grant) { return grant.starts_with("udp:"); });
}

// A connection does not say which end accepted it. A sandbox's listeners do not count, and have close-on-exec.
bool is_port_of_javas_listener(const SocketAddress& address) {
  static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));
  const auto port_of = [](const SocketAddress& each) {
    sockaddr_in start{};
    std::memcpy(&start, &each.storage, sizeof start);
    return start.sin_family == AF_INET || start.sin_family == AF_INET6 ? start.sin_port : 0;
  };
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc/self/fd", error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    int number = -1;
    std::from_chars(name.data(), name.data() + name.size(), number);
    int listens = 0;
    socklen_t length = sizeof listens;
    if (getsockopt(number, SOL_SOCKET, SO_ACCEPTCONN, &listens, &length) == 0 && listens != 0 &&
        fcntl(number, F_GETFD) == 0 && port_of(address_at(getsockname, number)) == port_of(address)) {
      return true;
    }
  }
  require(!error, error.value());
  return false;
}

}  // namespace

// Even a send that fails gives a socket a port, on every address.
void drop_ungranted_datagrams(const Authority& authority, int socket) {
  const Policy& policy = authority.policy();
  if (!authority.is_learning() && !has_grant_for_udp(policy.connect) && !has_grant_for_udp(policy.listen)) {
    sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
    const sock_fprog program{1, &drop};
    checked(setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program));
  }
}

SocketAddress SocketAddress::load(Caller& caller, GuestPointer from, GuestInteger<int> length) {
  SocketAddress address;
  address.length = require_up_to(length, sizeof address.storage);
  caller.memory().read(from, std::as_writable_bytes(std::span(&address.storage, 1)).first(address.length));
  return address;
}

void SocketAddress::store(Caller& caller, GuestPointer to, GuestPointer length_pointer) const {
  const auto room = caller.load<socklen_t>(length_pointer);
  if (const socklen_t size = std::min({room, length, socklen_t{sizeof storage}}); size > 0) {
    caller.memory().write(to, std::as_bytes(std::span(&storage, 1)).first(size));
  }
  caller.store(length_pointer, length);
}

std::string SocketAddress::path() const {
  const std::string_view name = length > 0 && storage.ss_family == AF_UNIX ? unix_name(*this) : "";
  return std::string(name.substr(0, name.find('\0')));
}

int socket_option(int socket, int name) {
  int value = 0;
  socklen_t length = sizeof value;
  checked(getsockopt(socket, SOL_SOCKET, name, &value, &length));
  return value;
}

EndpointPolicy::EndpointPolicy(Authority& authority, FileSystem& files, Caller& caller, const OpenFile& socket)
    : authority_(authority),
      files_(files),
      caller_(caller),
      socket_(socket.socket()),
      is_javas_(socket.is_javas()),
      family_(socket_option(socket_, SO_DOMAIN)),
      protocol_(socket_option(socket_, SO_PROTOCOL)) {
  // Java or a peer may have made it.
  const bool is_internet = (family_ == AF_INET || family_ == AF_INET6) && socket_option(socket_, SO_TYPE) != SOCK_RAW;
  if (family_ != AF_UNIX && (!is_internet || (protocol_ != IPPROTO_TCP && protocol_ != IPPROTO_UDP))) {
    refuse("use a socket other than TCP, UDP or Unix");
  }
}

Endpoint EndpointPolicy::endpoint_of(const SocketAddress& address) const {
  const int family = address.storage.ss_family;
  if (family_ == AF_UNIX) {
    require(family == AF_UNIX && unix_name(address).starts_with('\0'), EINVAL);
    std::string_view name = unix_name(address).substr(1);
    return {text('@', name.substr(0, name.find_last_not_of('\0') + 1)), ""};  // Many programs pad it.
  }
  if (family == AF_INET) {
    sockaddr_in narrow{};
    require(address.length >= sizeof narrow, EINVAL);
    std::memcpy(&narrow, &address.storage, sizeof narrow);
    return {format_address(AF_INET, &narrow.sin_addr), text(ntohs(narrow.sin_port))};
  }
  sockaddr_in6 wide{};
  if (family != AF_INET6) {
    refuse(text("use an address of family ", family), EAFNOSUPPORT);
  }
  require(address.length >= sizeof wide, EINVAL);
  std::memcpy(&wide, &address.storage, sizeof wide);
  return {format_address(AF_INET6, &wide.sin6_addr), text(ntohs(wide.sin6_port))};
}

// A grant with no protocol is from a policy file. It keeps its first meaning: TCP, on the sandbox's own sockets.
bool EndpointPolicy::is_granted(Request::Kind kind, const Endpoint& endpoint) const {
  const std::string_view protocol = protocol_ == IPPROTO_UDP ? "udp:" : "tcp:";
  return std::ranges::any_of(
      kind == kConnect ? authority_.policy().connect : authority_.policy().listen, [&](std::string_view grant) {
        if (grant.starts_with("tcp:") || grant.starts_with("udp:")) {
          return grant.starts_with(protocol) && grant_matches(grant.substr(protocol.size()), endpoint);
        }
        return (family_ == AF_UNIX || (protocol_ == IPPROTO_TCP && !is_javas_)) && grant_matches(grant, endpoint);
      });
}

// A grant of port 0 is for whichever port the kernel picks.
bool EndpointPolicy::may_listen_at(const Endpoint& endpoint) const {
  return is_granted(kListen, endpoint) || is_granted(kListen, {endpoint.address, "0"});
}

Approval EndpointPolicy::permit(Request::Kind kind, const Endpoint& endpoint) {
  const std::string target = family_ == AF_UNIX ? endpoint.address : text(endpoint.address, ':', endpoint.port);
  const char* protocol = protocol_ == IPPROTO_UDP ? "udp:" : (protocol_ == IPPROTO_TCP && is_javas_ ? "tcp:" : "");
  require(is_granted(kind, endpoint) || authority_.learn_or_deny({kind, protocol + target}), EACCES);
  return caller_.ask_application(kind, target);
}

PermittedPeer EndpointPolicy::permit_connect(const SocketAddress& address) {
  if (family_ != AF_UNIX || address.path().empty()) {
    return approved(permit(kConnect, endpoint_of(address)), Peer{address});
  }
  Peer peer{{}, std::make_shared<Descriptor>(files_.find_socket(caller_, address.path()))};
  sockaddr_un alias{AF_UNIX, {}};
  alias_of(peer.pinned->get()).copy(alias.sun_path, sizeof alias.sun_path - 1);
  std::memcpy(&peer.address.storage, &alias, peer.address.length = sizeof alias);
  return PermittedPeer(std::move(peer));
}

// Clients bind to port 0 to choose their own address, and libraries to see whether there is IPv6. Nobody can reach a
// TCP socket until it listens, and one that may send datagrams gets a port for the replies anyway.
PermittedLocalAddress EndpointPolicy::permit_bind(const SocketAddress& address) {
  if (family_ == AF_UNIX && address.length == sizeof(sa_family_t) && socket_option(socket_, SO_TYPE) == SOCK_DGRAM) {
    return PermittedLocalAddress(address);
  }
  const Endpoint local = endpoint_of(address);
  if (local.port == "0" && !is_granted(kListen, local) &&
      (protocol_ == IPPROTO_TCP || has_grant_for_udp(authority_.policy().connect))) {
    return PermittedLocalAddress(address);
  }
  return approved(permit(kListen, local), address);
}

// A socket whose address is granted was checked when it was bound. For any other, the kernel has picked the port.
PermittedSocket EndpointPolicy::permit_listen() {
  if (family_ == AF_UNIX) {
    return PermittedSocket(socket_);
  }
  const Endpoint local = endpoint_of(address_at(getsockname, socket_));
  return local.port != "0" && may_listen_at(local) ? PermittedSocket(socket_)
                                                   : approved(permit(kListen, {local.address, "0"}), socket_);
}

// Programs often join before they bind, so a grant of any address will do.
PermittedSocket EndpointPolicy::permit_membership() {
  require(protocol_ == IPPROTO_UDP, EPROTO);
  return has_grant_for_udp(authority_.policy().listen)
             ? PermittedSocket(socket_)
             : approved(permit(kListen, endpoint_of(address_at(getsockname, socket_))), socket_);
}

// With SO_PASSCRED, a connect that fails leaves a Unix socket with an abstract name.
bool EndpointPolicy::covers_listener() const {
  const SocketAddress own = address_at(getsockname, socket_);
  if (authority_.is_learning() || !own.path().empty()) {
    return true;
  }
  return family_ == AF_UNIX ? is_granted(kListen, endpoint_of(own)) : may_listen_at(endpoint_of(own));
}

// One with no address yet could be connected to anything later.
PermittedSocket EndpointPolicy::permit_javas_socket() {
  const SocketAddress own = address_at(getsockname, socket_);
  const SocketAddress peer = address_at(getpeername, socket_);
  if (family_ == AF_UNIX) {
    const std::string path = peer.path().empty() ? own.path() : peer.path();
    if (!path.starts_with('/')) {
      refuse("use a Unix socket of Java's that has no absolute path", EBADF);
    }
    files_.find_socket(caller_, path);
    return PermittedSocket(socket_);
  }
  const Endpoint local = endpoint_of(own);
  if (local.port == "0" ||
      (peer.length == 0 && protocol_ == IPPROTO_TCP && socket_option(socket_, SO_ACCEPTCONN) == 0)) {
    refuse("use a socket of Java's that is not yet connected or listening", EBADF);
  }
  if (peer.length == 0) {
    return approved(permit(kListen, local), socket_);
  }
  // A grant of every port would match either end, so only the one for this end's part counts.
  const Endpoint remote = endpoint_of(peer);
  const auto names_port = [&](Request::Kind kind, const Endpoint& endpoint) {
    return is_granted(kind, endpoint) && !is_granted(kind, {endpoint.address, "*"});
  };
  const bool was_accepted = protocol_ == IPPROTO_TCP && !names_port(kConnect, remote) &&
                            (names_port(kListen, local) || is_port_of_javas_listener(own));
  return approved(was_accepted ? permit(kListen, local) : permit(kConnect, remote), socket_);
}

}  // namespace cheri_jni::system_calls
