#include "libcheri-jni/system/io/endpoint_policy.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>

#include "libcheri-jni/support/text.h"

namespace cheri_jni::system_calls {
namespace {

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
  checked(getsockname(socket, reinterpret_cast<sockaddr*>(&address.storage), &address.length));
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

}  // namespace

bool EndpointPolicy::is_granted(Request::Kind kind, const Endpoint& endpoint) const {
  const auto& grants = kind == Request::Kind::kConnect ? authority_.policy().connect : authority_.policy().listen;
  return std::ranges::any_of(grants, [&](const auto& grant) { return grant_matches(grant, endpoint); });
}

// A grant of port 0 is for whichever port the kernel picks.
bool EndpointPolicy::may_listen_at(const Endpoint& endpoint) const {
  return authority_.is_learning() || is_granted(Request::Kind::kListen, endpoint) ||
         is_granted(Request::Kind::kListen, {endpoint.address, "0"});
}

template <typename T>
Verified<T, EndpointPolicy> EndpointPolicy::permit(Request::Kind kind, const Endpoint& endpoint, const T& value) {
  const std::string target = text(endpoint.address, ':', endpoint.port);
  require(is_granted(kind, endpoint) || authority_.learn_or_deny({kind, target}), EACCES);
  const auto approved = [&](Approval) { return Verified<T, EndpointPolicy>(value); };
  return approved(caller_.ask_application(kind, target));
}

PermittedPeer EndpointPolicy::permit_connect(const SocketAddress& address) {
  return permit(Request::Kind::kConnect, endpoint_of(address), Peer{address});
}

PermittedLocalAddress EndpointPolicy::permit_bind(const SocketAddress& address) {
  return permit(Request::Kind::kListen, endpoint_of(address), address);
}

// A socket that was bound has been checked then. For any other, the kernel picks a port.
PermittedListener EndpointPolicy::permit_listen(int socket) {
  const Endpoint local = local_endpoint(socket);
  return local.port != "0" && may_listen_at(local) ? PermittedListener(socket)
                                                   : permit(Request::Kind::kListen, {local.address, "0"}, socket);
}

bool EndpointPolicy::covers_listener(int socket) const { return may_listen_at(local_endpoint(socket)); }

}  // namespace cheri_jni::system_calls
