#include "libcheri-jni/system/descriptors/control_messages.h"

#include <algorithm>
#include <cstring>

#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/io/socket_options.h"

namespace cheri_jni::system_calls {
namespace {

// Not those that route a packet by way of other hosts.
constexpr auto kPlainControls = std::to_array<SocketOption>({{IPPROTO_IP, IP_PKTINFO},
                                                             {IPPROTO_IP, IP_TOS},
                                                             {IPPROTO_IP, IP_TTL},
                                                             {IPPROTO_IPV6, IPV6_HOPLIMIT},
                                                             {IPPROTO_IPV6, IPV6_PKTINFO},
                                                             {IPPROTO_IPV6, IPV6_TCLASS},
                                                             {IPPROTO_UDP, UDP_SEGMENT}});

std::span<int> descriptors_in(cmsghdr& header) {
  constexpr int kProcessDescriptor = 4;  // SCM_PIDFD, from Linux 6.5.
  const bool has_some =
      header.cmsg_level == SOL_SOCKET && (header.cmsg_type == SCM_RIGHTS || header.cmsg_type == kProcessDescriptor);
  return {reinterpret_cast<int*>(CMSG_DATA(&header)), has_some ? (header.cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0};
}

// It walks as the kernel does, so that the kernel finds no message that was not shown here.
template <typename Visit>
void for_each_control(std::span<std::byte> bytes, const Visit& visit) {
  while (bytes.size() >= sizeof(cmsghdr)) {
    auto& header = *reinterpret_cast<cmsghdr*>(bytes.data());
    require(header.cmsg_len >= sizeof(cmsghdr) && header.cmsg_len <= bytes.size(), EINVAL);
    bytes = bytes.subspan(std::min<std::size_t>(CMSG_ALIGN(header.cmsg_len), bytes.size()));
    visit(header);
  }
}

std::span<std::byte> control_of(const msghdr& message) {
  return {static_cast<std::byte*>(message.msg_control), message.msg_controllen};
}

// A JVM that runs as root could claim any.
bool has_true_credentials(cmsghdr& header) {
  const ucred own{getpid(), geteuid(), getegid()};
  return header.cmsg_level == SOL_SOCKET && header.cmsg_type == SCM_CREDENTIALS &&
         header.cmsg_len == CMSG_LEN(sizeof own) && std::memcmp(CMSG_DATA(&header), &own, sizeof own) == 0;
}

}  // namespace

OutgoingControl load_control(TableCaller& caller, GuestPointer from, GuestInteger<std::size_t> size) {
  require(size.between(0, kLargestControl).has_value(), ENOBUFS);
  OutgoingControl control{load_array<std::byte>(caller, from, size.unchecked()), {}};
  for_each_control(control.bytes, [&](cmsghdr& header) {
    const auto is_this = [&](SocketOption each) {
      return each.level == header.cmsg_level && each.name == header.cmsg_type;
    };
    if (!is_this({SOL_SOCKET, SCM_RIGHTS}) && std::ranges::none_of(kPlainControls, is_this) &&
        !has_true_credentials(header)) {
      refuse(text("send control message ", header.cmsg_type, " at level ", header.cmsg_level), EPERM);
    }
    for (int& number : descriptors_in(header)) {
      const auto& file = control.files.emplace_back(caller.file(GuestDescriptor(number)));
      if (file->is_standard_stream()) {
        refuse("send a standard stream over a socket", EBADF);
      }
      number = file->get();
    }
  });
  return control;
}

// With no share, as a refusal must not close them carelessly. There are few, and their numbers take one.
std::vector<std::shared_ptr<OpenFile>> take_received_files(const msghdr& message) {
  std::vector<std::shared_ptr<OpenFile>> files;
  for_each_control(control_of(message), [&](cmsghdr& header) {
    for (const int number : descriptors_in(header)) {
      files.push_back(number < 0 ? nullptr : std::make_shared<OpenFile>(Descriptor(number), DescriptorShare()));
    }
  });
  return files;
}

void install_received_files(TableCaller& caller, msghdr& message, std::span<std::shared_ptr<OpenFile>> files,
                            int flags) {
  caller.table().count_as_arrived(files.size());
  std::size_t kept = 0;
  std::vector<int> added;
  try {
    for_each_control(control_of(message), [&](cmsghdr& header) {
      kept = reinterpret_cast<std::byte*>(&header) - control_of(message).data();
      added.clear();
      for (int& number : descriptors_in(header)) {
        require(files.front() != nullptr, EMFILE);
        number = added.emplace_back(caller.add(files.front(), (flags & MSG_CMSG_CLOEXEC) != 0));
        files = files.subspan(1);
      }
    });
  } catch (const CallError& error) {
    report_failure(caller.table().sandbox(), error);
    for (const int number : added) {
      caller.table().close(GuestDescriptor(number));
    }
    message.msg_flags |= MSG_CTRUNC;
    message.msg_controllen = kept;
  }
}

}  // namespace cheri_jni::system_calls
