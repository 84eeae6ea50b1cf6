#include "libcheri-jni/system/descriptors/message_calls.h"

#include <sys/syscall.h>

#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/descriptors/control_messages.h"
#include "libcheri-jni/system/io/endpoint_policy.h"
#include "libcheri-jni/system/io/guest_buffers.h"

namespace cheri_jni::system_calls {
namespace {

// Not MSG_ZEROCOPY, with which the kernel goes on reading the buffer after the call.
constexpr int kSendFlags =
    MSG_CONFIRM | MSG_DONTROUTE | MSG_DONTWAIT | MSG_EOR | MSG_FASTOPEN | MSG_MORE | MSG_NOSIGNAL | MSG_OOB;
constexpr int kReceiveFlags = MSG_CMSG_CLOEXEC | MSG_DONTWAIT | MSG_ERRQUEUE | MSG_NOSIGNAL | MSG_OOB | MSG_PEEK |
                              MSG_TRUNC | MSG_WAITALL | MSG_WAITFORONE;

struct GuestMessage {  // As struct msghdr.
  Word name;
  socklen_t name_length;
  Word buffers;
  Word buffer_count;
  Word control;
  Word control_length;
  int flags;
};
static_assert(sizeof(GuestMessage) == sizeof(msghdr));

GuestPointer field_at(GuestPointer start, std::size_t offset) { return GuestPointer(start.unchecked() + offset); }

class MessageCall {
 public:
  MessageCall(TableCaller& caller, const CallArguments& arguments)
      : caller_(caller), arguments_(arguments), file_(caller.file(arguments.integer(0))), socket_(file_->socket()) {}

  std::int64_t serve(Word number) {
    GuestBuffer only{arguments_.pointer(1).unchecked(), arguments_.size(2).unchecked()};
    switch (number) {
      case SYS_sendto:
        return send({caller_, std::span(&only, 1)}, arguments_.pointer(4), arguments_.integer(5), {},
                    flags(3, kSendFlags));
      case SYS_recvfrom: {
        msghdr message{};
        return receive({caller_, std::span(&only, 1)}, message, arguments_.pointer(4), arguments_.pointer(5),
                       flags(3, kReceiveFlags));
      }
      case SYS_sendmsg:
        return send_message(arguments_.pointer(1), flags(2, kSendFlags));
      case SYS_recvmsg:
        return receive_message(arguments_.pointer(1), flags(2, kReceiveFlags));
      case SYS_sendmmsg:
        return for_each_message([&](GuestPointer at, bool) { return send_message(at, flags(3, kSendFlags)); });
      default:
        return receive_messages(flags(3, kReceiveFlags));
    }
  }

 private:
  int flags(std::size_t index, int allowed) {
    if (const unsigned others = other_flags(arguments_.integer(index), allowed); others != 0) {
      refuse(text("send or receive with the flags ", hexadecimal(others)), EOPNOTSUPP);
    }
    return arguments_.integer(index).unchecked();
  }

  // Only a datagram, or MSG_FASTOPEN, goes to the address. For the rest the kernel is not shown it.
  std::optional<PermittedPeer> permit_address(GuestPointer name, GuestInteger<int> length, int flags) {
    if (name.is_null() || length == 0 ||
        ((flags & MSG_FASTOPEN) == 0 && socket_option(socket_, SO_TYPE) != SOCK_DGRAM &&
         socket_option(socket_, SO_TYPE) != SOCK_RAW)) {
      return std::nullopt;
    }
    const SocketAddress address = SocketAddress::load(caller_, name, length);
    return caller_.waiting(
        [&] { return EndpointPolicy(caller_.authority(), caller_.files(), caller_, *file_).permit_connect(address); });
  }

  std::int64_t send(GuestBuffers buffers, GuestPointer name, GuestInteger<int> name_length, OutgoingControl control,
                    int flags) {
    const std::optional<PermittedPeer> peer = permit_address(name, name_length, flags);
    SocketAddress address = peer ? (*peer)->address : SocketAddress{};
    const Approval approval = caller_.ask_about_descriptor(Request::Kind::kWriteDescriptor, arguments_.integer(0));
    return buffers.write(approval, [&](std::span<iovec> from, std::size_t done) {
      msghdr message{nullptr, 0, from.data(), from.size(), nullptr, 0, 0};
      if (done > 0) {
        return send_once(message, flags & ~MSG_FASTOPEN, 0);
      }
      if (from.size() == 1 && from[0].iov_len < buffers.size() && socket_option(socket_, SO_TYPE) != SOCK_STREAM) {
        refuse(text("send a message of more than ", GuestBuffers::kLargestChunk, " bytes"), EMSGSIZE);
      }
      message.msg_name = peer ? address.get() : nullptr;
      message.msg_namelen = peer ? address.length : 0;
      message.msg_control = control.bytes.data();
      message.msg_controllen = control.bytes.size();
      return send_once(message, flags, control.files.size());
    });
  }

  ssize_t send_once(const msghdr& message, int flags, std::size_t descriptors) {
    // Those for another process leave the count: nothing tells when they arrive.
    const std::size_t counted = descriptors > 0 && !has_other_process_as_peer() ? descriptors : 0;
    if (counted > 0) {
      caller_.table().count_as_in_transit(counted);
    }
    try {
      return caller_.cancellation().blocking([&] { return sendmsg(socket_, &message, flags | MSG_NOSIGNAL); });
    } catch (const CallError&) {
      caller_.table().count_as_arrived(counted);
      throw;
    }
  }

  [[nodiscard]] bool has_other_process_as_peer() const {
    ucred peer{};
    socklen_t length = sizeof peer;
    return getsockopt(socket_, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 && peer.uid != static_cast<uid_t>(-1) &&
           peer.pid != getpid();
  }

  std::int64_t send_message(GuestPointer at, int flags) {
    const auto message = caller_.load<GuestMessage>(at);
    auto pieces = load_buffers(caller_, GuestPointer(message.buffers), GuestInteger<std::size_t>(message.buffer_count));
    return send({caller_, pieces}, GuestPointer(message.name), GuestInteger<int>(message.name_length),
                load_control(caller_, GuestPointer(message.control), GuestInteger<std::size_t>(message.control_length)),
                flags);
  }

  // `message` is the host's, and brings the room for control messages.
  std::int64_t receive(GuestBuffers buffers, msghdr& message, GuestPointer name, GuestPointer name_length, int flags) {
    if ((flags & MSG_TRUNC) != 0) {
      buffers.clear_first();
    }
    SocketAddress sender;
    std::vector<std::shared_ptr<OpenFile>> files;
    const bool repeats = (flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL && message.msg_controllen == 0;
    const Approval approval = caller_.ask_about_descriptor(Request::Kind::kReadDescriptor, arguments_.integer(0));
    const std::int64_t size = buffers.read(approval, repeats, [&](std::span<iovec> to, std::size_t) {
      message = {sender.get(),        sizeof sender.storage,  to.data(), to.size(),
                 message.msg_control, message.msg_controllen, 0};
      const ssize_t received = caller_.cancellation().blocking(
          [&] { return recvmsg(socket_, &message, (flags & ~MSG_WAITFORONE) | MSG_CMSG_CLOEXEC); });
      files = take_received_files(message);
      return received;
    });
    if (!name.is_null()) {
      sender.length = message.msg_namelen;
      sender.store(caller_, name, name_length);
    }
    message.msg_flags &= ~MSG_CMSG_CLOEXEC | flags;
    if (!files.empty()) {
      install_received_files(caller_, message, files, flags);
    }
    return size;
  }

  std::int64_t receive_message(GuestPointer at, int flags) {
    const auto wanted = caller_.load<GuestMessage>(at);
    auto pieces = load_buffers(caller_, GuestPointer(wanted.buffers), GuestInteger<std::size_t>(wanted.buffer_count));
    std::vector<std::byte> control(wanted.control == 0 ? 0 : std::min(wanted.control_length, kLargestControl));
    msghdr message{nullptr, 0, nullptr, 0, control.data(), control.size(), 0};
    const std::int64_t size = receive({caller_, pieces}, message, GuestPointer(wanted.name),
                                      field_at(at, offsetof(GuestMessage, name_length)), flags);
    store_array(caller_, GuestPointer(wanted.control), control, message.msg_controllen);
    caller_.store(field_at(at, offsetof(GuestMessage, control_length)), message.msg_controllen);
    caller_.store(field_at(at, offsetof(GuestMessage, flags)), message.msg_flags);
    return size;
  }

  // As in the kernel, the time is looked at only after a message.
  std::int64_t receive_messages(int flags) {
    const GuestPointer timeout = arguments_.pointer(4);
    const auto end = timeout.is_null()
                         ? std::chrono::steady_clock::time_point::max()
                         : std::chrono::steady_clock::now() + duration_of(caller_.load<timespec>(timeout));
    return for_each_message([&](GuestPointer at, bool is_first) {
      require(is_first || std::chrono::steady_clock::now() < end, EAGAIN);
      return receive_message(at, flags | (!is_first && (flags & MSG_WAITFORONE) != 0 ? MSG_DONTWAIT : 0));
    });
  }

  // An error after the first message gives how many were done.
  template <typename Step>
  std::int64_t for_each_message(const Step& step) {
    const unsigned count = std::min<unsigned>(arguments_.integer(2).unchecked(), IOV_MAX);
    unsigned done = 0;
    try {
      for (; done < count; ++done) {
        const GuestPointer at = field_at(arguments_.pointer(1), done * sizeof(mmsghdr));
        caller_.store(field_at(at, offsetof(mmsghdr, msg_len)), static_cast<unsigned>(step(at, done == 0)));
      }
    } catch (const CallError& error) {
      if (done == 0) {
        throw;
      }
      report_failure(caller_.table().sandbox(), error);
    }
    return done;
  }

  TableCaller& caller_;
  const CallArguments& arguments_;
  const std::shared_ptr<OpenFile> file_;
  const int socket_;
};

}  // namespace

std::optional<std::int64_t> serve_message_call(TableCaller& caller, Word number, const CallArguments& arguments) {
  switch (number) {
    case SYS_recvfrom:
    case SYS_recvmmsg:
    case SYS_recvmsg:
    case SYS_sendmmsg:
    case SYS_sendmsg:
    case SYS_sendto:
      return MessageCall(caller, arguments).serve(number);
    default:
      return std::nullopt;
  }
}

}  // namespace cheri_jni::system_calls
