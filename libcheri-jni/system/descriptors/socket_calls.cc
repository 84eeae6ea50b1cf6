#include "libcheri-jni/system/descriptors/socket_calls.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include <algorithm>

#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/io/endpoint_policy.h"
#include "libcheri-jni/system/io/socket_options.h"

namespace cheri_jni::system_calls {
namespace {

constexpr int kSocketFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;
static_assert(kSocketFlags == (O_CLOEXEC | O_NONBLOCK));

class SocketCall {
 public:
  SocketCall(TableCaller& caller, const CallArguments& arguments) : caller_(caller), arguments_(arguments) {}

  std::optional<std::int64_t> serve(Word number) {
    // clang-format off
    switch (number) {
      case SYS_socket:      return make_socket();
      case SYS_socketpair:  return make_pair();
      case SYS_connect:     return connect_to(*file(), address());
      case SYS_bind:        return bind_to(*file(), address());
      case SYS_listen:      return start_listening(*file());
      case SYS_accept:      return accept_connection(*file(), 0);
      case SYS_accept4:     return accept_connection(*file(), require_flags(arguments_.integer(3), kSocketFlags));
      case SYS_shutdown:    return checked(shutdown(file()->socket(), arguments_.integer(1).unchecked()));
      case SYS_getsockname: return get_name(getsockname);
      case SYS_getpeername: return get_name(getpeername);
      case SYS_getsockopt:  return get_option();
      case SYS_setsockopt:  return set_option();
      default:              return std::nullopt;
    }
    // clang-format on
  }

 private:
  static constexpr std::size_t kLargestOption = 1024;

  std::shared_ptr<OpenFile> file() { return caller_.file(arguments_.integer(0)); }
  SocketAddress address() { return SocketAddress::load(caller_, arguments_.pointer(1), arguments_.integer(2)); }
  EndpointPolicy policy(const OpenFile& socket) { return {caller_.authority(), caller_.files(), caller_, socket}; }

  // A new socket reaches nobody. Gives its type, with the flags.
  int offered_type() {
    const auto family = arguments_.integer(0);
    const auto protocol = arguments_.integer(2);
    const int type = other_flags(arguments_.integer(1), kSocketFlags);
    const bool is_unix = family == AF_UNIX && (type == SOCK_STREAM || type == SOCK_DGRAM || type == SOCK_SEQPACKET);
    const bool is_internet = (family == AF_INET || family == AF_INET6) && (type == SOCK_STREAM || type == SOCK_DGRAM) &&
                             (protocol == 0 || protocol == (type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP));
    if (!is_unix && !is_internet) {
      refuse("make a socket other than TCP, UDP or Unix");
    }
    return arguments_.integer(1).unchecked();
  }

  int make_socket() {
    const int type = offered_type();
    Descriptor made(checked(socket(arguments_.integer(0).unchecked(), type | SOCK_CLOEXEC, 0)));
    if (socket_option(made.get(), SO_PROTOCOL) == IPPROTO_UDP) {
      drop_ungranted_datagrams(caller_.authority(), made.get());
    }
    return caller_.install(std::move(made), type);
  }

  int make_pair() {
    const int type = offered_type();
    std::array<int, 2> ends{};
    checked(socketpair(arguments_.integer(0).unchecked(), type | SOCK_CLOEXEC, 0, ends.data()));
    return caller_.install_pair(ends, type, arguments_.pointer(3));
  }

  int connect_to(const OpenFile& socket, const SocketAddress& wanted) {
    if (wanted.storage.ss_family == AF_UNSPEC) {  // It disconnects.
      return checked(connect(socket.socket(), wanted.get(), wanted.length));
    }
    const PermittedPeer peer = caller_.waiting([&] { return policy(socket).permit_connect(wanted); });
    return caller_.blocking([&] { return connect(socket.get(), peer->address.get(), peer->address.length); });
  }

  int bind_to(const OpenFile& socket, const SocketAddress& wanted) {
    return caller_.waiting([&] {
      if (const std::string path = wanted.path(); !path.empty()) {
        caller_.files().bind_socket(caller_, socket.socket(), path);
        return 0;
      }
      const PermittedLocalAddress local = policy(socket).permit_bind(wanted);
      return checked(bind(socket.get(), local->get(), local->length));
    });
  }

  // A socket whose connect failed has no address, yet still reports its old port. So the address is checked again once
  // the kernel has picked one.
  int start_listening(const OpenFile& socket) {
    return caller_.waiting([&] {
      EndpointPolicy endpoints = policy(socket);
      checked(listen(*endpoints.permit_listen(), arguments_.integer(1).unchecked()));
      if (!endpoints.covers_listener()) {
        shutdown(socket.get(), SHUT_RDWR);
        refuse("listen on a socket whose connect has failed");
      }
      return 0;
    });
  }

  int accept_connection(const OpenFile& listener, int flags) {
    SocketAddress peer;
    Descriptor connection = caller_.waiting([&] {
      return Descriptor(caller_.cancellation().blocking(
          [&] { return accept4(listener.socket(), peer.get(), &peer.length, flags | SOCK_CLOEXEC); }));
    });
    if (!arguments_.pointer(1).is_null()) {
      peer.store(caller_, arguments_.pointer(1), arguments_.pointer(2));
    }
    return caller_.install(std::move(connection), flags);
  }

  int get_name(decltype(getsockname)* query) {
    SocketAddress name;
    checked(query(file()->socket(), name.get(), &name.length));
    name.store(caller_, arguments_.pointer(1), arguments_.pointer(2));
    return 0;
  }

  [[nodiscard]] int level() const { return arguments_.integer(1).unchecked(); }
  [[nodiscard]] int name() const { return arguments_.integer(2).unchecked(); }

  [[nodiscard]] bool is_among(std::span<const SocketOption> options) const {
    return std::ranges::any_of(options,
                               [&](SocketOption each) { return each.level == level() && each.name == name(); });
  }

  [[noreturn]] void refuse_option() const {
    refuse(text("use socket option ", name(), " at level ", level()), ENOPROTOOPT);
  }

  int get_option() {
    if (!is_among(kSocketOptions) && !is_among(kReadableSocketOptions)) {
      refuse_option();
    }
    std::vector<std::byte> value(std::min<std::size_t>(caller_.load<socklen_t>(arguments_.pointer(4)), kLargestOption));
    auto length = static_cast<socklen_t>(value.size());
    checked(getsockopt(file()->socket(), level(), name(), value.data(), &length));
    store_array(caller_, arguments_.pointer(3), value, length);
    caller_.store(arguments_.pointer(4), length);
    return 0;
  }

  // A close that lingers cannot be cancelled.
  int set_linger() {
    constexpr int kLongestSeconds = 30;
    require(require_up_to(arguments_.integer(4), kLargestOption) >= int{sizeof(linger)}, EINVAL);
    const auto wanted = caller_.load<linger>(arguments_.pointer(3));
    if (wanted.l_onoff != 0 && (wanted.l_linger < 0 || wanted.l_linger > kLongestSeconds)) {
      refuse(text("have a socket linger for more than ", kLongestSeconds, " seconds"), EINVAL);
    }
    return checked(setsockopt(file()->socket(), SOL_SOCKET, SO_LINGER, &wanted, sizeof wanted));
  }

  int set_option() {
    if (level() == SOL_SOCKET && name() == SO_LINGER) {
      return set_linger();
    }
    const bool joins = is_among(kMembershipOptions);
    if (!joins && !is_among(kSocketOptions)) {
      refuse_option();
    }
    const auto value =
        load_array<std::byte>(caller_, arguments_.pointer(3), require_up_to(arguments_.integer(4), kLargestOption));
    const auto target = file();
    const int socket = joins ? caller_.waiting([&] { return *policy(*target).permit_membership(); }) : target->socket();
    return checked(setsockopt(socket, level(), name(), value.data(), value.size()));
  }

  TableCaller& caller_;
  const CallArguments& arguments_;
};

}  // namespace

std::optional<std::int64_t> serve_socket_call(TableCaller& caller, Word number, const CallArguments& arguments) {
  return SocketCall(caller, arguments).serve(number);
}

}  // namespace cheri_jni::system_calls
