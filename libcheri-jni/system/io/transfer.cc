#include "libcheri-jni/system/io/transfer.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "libcheri-jni/system/core/blocked_signals.h"
#include "libcheri-jni/system/io/guest_buffers.h"
#include "libcheri-jni/system/io/standard_streams.h"

namespace cheri_jni::system_calls {
namespace {

constexpr off_t kPresentPosition = -1;
constexpr int kTransferFlags = RWF_HIPRI | RWF_DSYNC | RWF_SYNC | RWF_NOWAIT | RWF_APPEND;

// Only then can writing to a stored file raise a signal.
bool is_file_size_limited() {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
}

class Transfer {
 public:
  Transfer(Authority& authority, Cancellation& cancellation, Caller& caller, const CallArguments& arguments)
      : authority_(authority), cancellation_(cancellation), caller_(caller), arguments_(arguments) {}

  std::optional<std::int64_t> serve(Word number) {
    // clang-format off
    switch (number) {
      case SYS_read:            return read(one_buffer(), kPresentPosition, 0);
      case SYS_write:           return write(one_buffer(), kPresentPosition, 0);
      case SYS_pread64:         return read(one_buffer(), position(), 0);
      case SYS_pwrite64:        return write(one_buffer(), position(), 0);
      case SYS_readv:           return read(many_buffers(), kPresentPosition, 0);
      case SYS_writev:          return write(many_buffers(), kPresentPosition, 0);
      case SYS_preadv:          return read(many_buffers(), position(), 0);
      case SYS_pwritev:         return write(many_buffers(), position(), 0);
      case SYS_preadv2:         return read(many_buffers(), position_if_any(), flags());
      case SYS_pwritev2:        return write(many_buffers(), position_if_any(), flags());
      case SYS_sendfile:        return copy(number, {1, 2}, {0, std::nullopt}, arguments_.size(3), 0);
      case SYS_splice:
      case SYS_copy_file_range: return copy(number, {0, 1}, {2, 3}, arguments_.size(4), arguments_.integer(5).unchecked());
      case SYS_tee:             return copy(number, {0, std::nullopt}, {1, std::nullopt}, arguments_.size(2), arguments_.integer(3).unchecked());
      default:                  return std::nullopt;
    }
    // clang-format on
  }

 private:
  GuestBuffers one_buffer() {
    only_ = {arguments_.pointer(1).unchecked(), arguments_.size(2).unchecked()};
    return {caller_, std::span(&only_, 1)};
  }

  GuestBuffers many_buffers() {
    several_ = load_buffers(caller_, arguments_.pointer(1), arguments_.size(2));
    return {caller_, several_};
  }

  off_t position() { return require_up_to(arguments_.offset(3), INT64_MAX); }
  off_t position_if_any() { return arguments_.offset(3) == kPresentPosition ? kPresentPosition : position(); }

  int flags() {
    if (other_flags(arguments_.integer(5), kTransferFlags) != 0) {
      refuse("read or write with those flags", EOPNOTSUPP);
    }
    return arguments_.integer(5).unchecked();
  }

  std::shared_ptr<OpenFile> file(GuestDescriptor number, bool has_position, bool reads) {
    auto found = has_position && reads ? caller_.file_to_inspect(number) : caller_.file(number);
    if (has_position && found->is_standard_stream()) {
      refuse(kSeekingInStream, ESPIPE);
    }
    return found;
  }

  // An overflow gives a position that the kernel refuses.
  static off_t advanced(off_t start, std::size_t done) {
    return start == kPresentPosition ? start : static_cast<off_t>(start + done);
  }

  // A stored file never waits for a peer, and the sandbox's own signals do not cut its transfers short.
  template <typename Call>
  ssize_t make(const OpenFile& target, bool may_signal, const Call& call) {
    std::optional<BlockedSignals> blocked_signals;
    if (may_signal) {
      blocked_signals.emplace();
    }
    cancellation_.check_ignoring_interruption();
    return target.kind() == OpenFile::Kind::kStored ? checked(call()) : cancellation_.blocking(call);
  }

  std::int64_t read(GuestBuffers buffers, off_t start, int flags) {
    const auto source = file(arguments_.integer(0), start != kPresentPosition, true);
    const bool is_stored = source->kind() == OpenFile::Kind::kStored;
    const bool may_signal = !is_stored && source->kind() != OpenFile::Kind::kSocket;
    return buffers.read(caller_.ask_about_descriptor(Request::Kind::kReadDescriptor, arguments_.integer(0)), is_stored,
                        [&](std::span<iovec> to, std::size_t done) {
                          const int from = descriptor_to_read(authority_, *source);
                          return make(*source, may_signal, [&] {
                            return preadv2(from, to.data(), static_cast<int>(to.size()), advanced(start, done), flags);
                          });
                        });
  }

  std::int64_t write(GuestBuffers buffers, off_t start, int flags) {
    const auto target = file(arguments_.integer(0), start != kPresentPosition, false);
    const int to = descriptor_to_write(*target);
    const bool sends = target->kind() == OpenFile::Kind::kSocket && start == kPresentPosition && flags == 0;
    const bool may_signal = target->kind() == OpenFile::Kind::kStored ? is_file_size_limited() : !sends;
    return buffers.write(caller_.ask_about_descriptor(Request::Kind::kWriteDescriptor, arguments_.integer(0)),
                         [&](std::span<iovec> from, std::size_t done) {
                           const msghdr message{nullptr, 0, from.data(), from.size(), nullptr, 0, 0};
                           return make(*target, may_signal, [&] {
                             return sends ? sendmsg(to, &message, MSG_NOSIGNAL)
                                          : pwritev2(to, from.data(), static_cast<int>(from.size()),
                                                     advanced(start, done), flags);
                           });
                         });
  }

  // Which arguments of a copy are one side's descriptor and the pointer to its position.
  struct Side {
    std::size_t descriptor;
    std::optional<std::size_t> position;
  };

  std::optional<off_t> load_position(Side side) {
    return side.position && !arguments_.pointer(*side.position).is_null()
               ? std::optional(caller_.load<off_t>(arguments_.pointer(*side.position)))
               : std::nullopt;
  }

  void store_position(Side side, std::optional<off_t> position) {
    if (side.position && position) {
      caller_.store(arguments_.pointer(*side.position), *position);
    }
  }

  std::int64_t copy(Word number, Side in, Side out, GuestInteger<std::size_t> count, int flags) {
    std::optional<off_t> in_position = load_position(in);
    std::optional<off_t> out_position = load_position(out);
    const auto source = file(arguments_.integer(in.descriptor), in_position.has_value(), true);
    const auto target = file(arguments_.integer(out.descriptor), out_position.has_value(), false);
    static_cast<void>(caller_.ask_about_descriptor(Request::Kind::kReadDescriptor, arguments_.integer(in.descriptor)));
    static_cast<void>(
        caller_.ask_about_descriptor(Request::Kind::kWriteDescriptor, arguments_.integer(out.descriptor)));
    const int from = descriptor_to_read(authority_, *source);
    const int to = descriptor_to_write(*target);
    // The kernel waits for such a source with the target pipe locked, which would stop Java's output.
    if (target->is_standard_stream() && source->kind() != OpenFile::Kind::kStored &&
        !S_ISFIFO(source->status().st_mode)) {
      refuse("splice a socket or a device into a standard stream", EINVAL);
    }
    off_t* const from_place = in_position ? &*in_position : nullptr;
    off_t* const to_place = out_position ? &*out_position : nullptr;
    const std::int64_t size = caller_.waiting([&] {
      const BlockedSignals blocked_signals;
      return cancellation_.blocking([&]() -> std::int64_t {
        if (number == SYS_sendfile) {
          return sendfile(to, from, from_place, count.unchecked());
        }
        return number == SYS_tee
                   ? tee(from, to, count.unchecked(), flags)
                   : syscall(static_cast<long>(number), from, from_place, to, to_place, count.unchecked(), flags);
      });
    });
    store_position(in, in_position);
    store_position(out, out_position);
    return size;
  }

  Authority& authority_;
  Cancellation& cancellation_;
  Caller& caller_;
  const CallArguments& arguments_;
  GuestBuffer only_{};
  std::vector<GuestBuffer> several_;
};

}  // namespace

std::optional<std::int64_t> serve_transfer_call(Authority& authority, Cancellation& cancellation, Caller& caller,
                                                Word number, const CallArguments& arguments) {
  return Transfer(authority, cancellation, caller, arguments).serve(number);
}

}  // namespace cheri_jni::system_calls
