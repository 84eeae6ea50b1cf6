#include "libcheri-jni/system/descriptors/socket_calls.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include <algorithm>

#include "libcheri-jni/system/descriptors/descriptor_calls.h"
#include "libcheri-jni/system/io/network.h"
#include "libcheri-jni/system/io/transfer.h"

namespace cheri_jni::system_calls {
namespace {

constexpr int kSocketFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;
static_assert(kSocketFlags == (O_CLOEXEC | O_NONBLOCK));

// An address or an option's value.
struct SocketValue {
  alignas(sockaddr_storage) std::array<std::byte, sizeof(sockaddr_storage)> bytes{};
  socklen_t length = sizeof bytes;

  sockaddr* address() { return reinterpret_cast<sockaddr*>(bytes.data()); }

  // The sandbox's length says how much room it has, and is set to how much there was.
  void store(Caller& caller, GuestPointer to, GuestPointer length_pointer) const {
    const auto room = caller.load<socklen_t>(length_pointer);
    caller.memory().write(to, std::span(bytes).first(std::min({room, length, socklen_t{sizeof bytes}})));
    caller.store(length_pointer, length);
  }
};

bool is_settable_option(GuestInteger<int> level, GuestInteger<int> name) {
  return std::any_of(kSocketOptions.begin(), kSocketOptions.end(),
                     [&](const SocketOption& option) { return option.level == level && option.name == name; });
}

int make_socket(Caller& caller, GuestInteger<int> family, GuestInteger<int> type, GuestInteger<int> protocol) {
  if ((family != AF_INET && family != AF_INET6) || other_flags(type, kSocketFlags) != SOCK_STREAM ||
      (protocol != 0 && protocol != IPPROTO_TCP)) {
    refuse_socket();
  }
  return caller.install(Descriptor(checked(socket(family.unchecked(), SOCK_STREAM | kSocketFlags, 0))),
                        known_flags(type, kSocketFlags));
}

int make_socket_pair(DescriptorTable& table, Caller& caller, const CallArguments& arguments) {
  const auto type = arguments.integer(1);
  if (arguments.integer(0) != AF_UNIX || other_flags(type, kSocketFlags) != SOCK_STREAM) {
    refuse_socket_pair();
  }
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | kSocketFlags, 0, ends.data()));
  return install_pair(table, caller, ends, known_flags(type, kSocketFlags), arguments.pointer(3));
}

int accept_connection(Cancellation& cancellation, Caller& caller, const CallArguments& arguments, int flags) {
  const auto listener = caller.socket(arguments.integer(0));
  SocketValue peer;
  Descriptor connection = caller.waiting([&] {
    return Descriptor(retry_when_ready(cancellation, listener->get(), POLLIN, listener->emulates_blocking(), [&] {
      return accept4(listener->get(), peer.address(), &peer.length, kSocketFlags);
    }));
  });
  if (!arguments.pointer(1).is_null()) {
    peer.store(caller, arguments.pointer(1), arguments.pointer(2));
  }
  return caller.install(std::move(connection), flags);
}

int get_socket_name(Caller& caller, const CallArguments& arguments, decltype(getsockname)* query) {
  SocketValue name;
  checked(query(caller.socket(arguments.integer(0))->get(), name.address(), &name.length));
  name.store(caller, arguments.pointer(1), arguments.pointer(2));
  return 0;
}

int get_socket_option(Caller& caller, const CallArguments& arguments) {
  const auto level = arguments.integer(1);
  const auto name = arguments.integer(2);
  if (!is_settable_option(level, name) && (level != SOL_SOCKET || (name != SO_ERROR && name != SO_TYPE))) {
    refuse_socket_option(level, name);
  }
  SocketValue value;
  checked(getsockopt(caller.socket(arguments.integer(0))->get(), level.unchecked(), name.unchecked(),
                     value.bytes.data(), &value.length));
  value.store(caller, arguments.pointer(3), arguments.pointer(4));
  return 0;
}

int set_socket_option(Caller& caller, const CallArguments& arguments) {
  if (!is_settable_option(arguments.integer(1), arguments.integer(2))) {
    refuse_socket_option(arguments.integer(1), arguments.integer(2));
  }
  SocketValue value;
  value.length = require_up_to(arguments.integer(4), sizeof value.bytes);
  caller.memory().read(arguments.pointer(3), std::span(value.bytes).first(value.length));
  return checked(setsockopt(caller.socket(arguments.integer(0))->get(), arguments.integer(1).unchecked(),
                            arguments.integer(2).unchecked(), value.bytes.data(), value.length));
}

}  // namespace

std::optional<std::int64_t> serve_socket_call(DescriptorTable& table, Cancellation& cancellation, Caller& caller,
                                              Word number, const CallArguments& arguments) {
  switch (number) {
    case SYS_socket:
      return make_socket(caller, arguments.integer(0), arguments.integer(1), arguments.integer(2));
    case SYS_socketpair:
      return make_socket_pair(table, caller, arguments);
    case SYS_accept:
      return accept_connection(cancellation, caller, arguments, 0);
    case SYS_accept4:
      return accept_connection(cancellation, caller, arguments, require_flags(arguments.integer(3), kSocketFlags));
    case SYS_shutdown:
      return checked(shutdown(caller.socket(arguments.integer(0))->get(), arguments.integer(1).unchecked()));
    case SYS_getsockname:
      return get_socket_name(caller, arguments, getsockname);
    case SYS_getpeername:
      return get_socket_name(caller, arguments, getpeername);
    case SYS_getsockopt:
      return get_socket_option(caller, arguments);
    case SYS_setsockopt:
      return set_socket_option(caller, arguments);
    default:
      return std::nullopt;
  }
}

}  // namespace cheri_jni::system_calls
