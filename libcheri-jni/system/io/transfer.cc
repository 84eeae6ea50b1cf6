#include "libcheri-jni/system/io/transfer.h"

#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <climits>
#include <vector>

#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/blocked_signals.h"
#include "libcheri-jni/system/io/standard_streams.h"

namespace cheri_jni::system_calls {
namespace {

// Data passes through a buffer of the host's, as the sandbox's memory may be freed or moved during a wait.
constexpr std::size_t kLargestChunk = std::size_t{256} << 10;
constexpr std::size_t kLargestTransfer = 0x7FFFF000;  // As in the kernel.

// A list of the sandbox's buffers, consumed from the front. GuestMemory checks each access.
class GuestBuffers {
 public:
  struct Piece {  // As struct iovec.
    Word base;
    std::size_t size;
  };

  GuestBuffers(GuestMemory& memory, std::vector<Piece> pieces) : memory_(memory), pieces_(std::move(pieces)) {
    for (const Piece& piece : pieces_) {
      size_ += std::min(piece.size, kLargestTransfer - size_);
    }
  }

  [[nodiscard]] std::size_t size() const { return size_; }

  void gather(std::span<std::byte> to) {
    consume(to, [&](GuestPointer from, std::span<std::byte> part) { memory_.read(from, part); });
  }
  void scatter(std::span<std::byte> from) {
    consume(from, [&](GuestPointer to, std::span<std::byte> part) { memory_.write(to, part); });
  }

 private:
  template <typename Copy>
  void consume(std::span<std::byte> bytes, const Copy& copy) {
    while (!bytes.empty()) {
      Piece& piece = pieces_.at(next_);
      const std::size_t size = std::min(piece.size, bytes.size());
      if (size > 0) {
        copy(GuestPointer(piece.base), bytes.first(size));
      }
      bytes = bytes.subspan(size);
      piece = {piece.base + size, piece.size - size};
      next_ += piece.size == 0 ? 1 : 0;
    }
  }

  GuestMemory& memory_;
  std::vector<Piece> pieces_;
  std::size_t next_ = 0;
  std::size_t size_ = 0;
};

class Transfer {
 public:
  Transfer(Authority& authority, Cancellation& cancellation, Caller& caller, const OpenFile& file,
           const CallArguments& arguments)
      : authority_(authority), cancellation_(cancellation), caller_(caller), file_(file), arguments_(arguments) {}

  std::int64_t serve(Word number) {
    switch (number) {
      case SYS_read:
        return read(one_buffer());
      case SYS_write:
        return write(one_buffer());
      case SYS_readv:
        return read(many_buffers());
      case SYS_writev:
        return write(many_buffers());
      case SYS_pread64:
      case SYS_pwrite64:
        if (file_.is_standard_stream()) {
          refuse(kSeekingInStream, ESPIPE);
        }
        position_ = require_up_to(arguments_.offset(3), INT64_MAX);
        return number == SYS_pread64 ? read(one_buffer()) : write(one_buffer());
      case SYS_sendto:  // A connected stream ignores the address. MSG_FASTOPEN, which would use it, is refused.
        set_socket_flags(MSG_DONTWAIT | MSG_MORE | MSG_NOSIGNAL);
        return write(one_buffer());
      default:
        return receive();
    }
  }

 private:
  GuestBuffers one_buffer() {
    return {caller_.memory(), {{arguments_.pointer(1).unchecked(), at_most(arguments_.size(2), kLargestTransfer)}}};
  }

  GuestBuffers many_buffers() {
    const int count = require_up_to(arguments_.integer(2), IOV_MAX);
    std::vector<GuestBuffers::Piece> pieces(count);
    if (count > 0) {
      caller_.memory().read(arguments_.pointer(1), std::as_writable_bytes(std::span(pieces)));
    }
    return {caller_.memory(), std::move(pieces)};
  }

  void set_socket_flags(int allowed) {
    require(!file_.is_standard_stream(), ENOTSOCK);
    if (const unsigned others = other_flags(arguments_.integer(3), allowed); others != 0) {
      refuse(text("send or receive with the flags ", hexadecimal(others)), EOPNOTSUPP);
    }
    socket_flags_ = known_flags(arguments_.integer(3), allowed);
  }

  [[nodiscard]] bool has_flag(int flag) const { return (socket_flags_.value_or(0) & flag) != 0; }
  [[nodiscard]] bool blocks() const { return file_.emulates_blocking() && !has_flag(MSG_DONTWAIT); }

  std::int64_t receive() {
    set_socket_flags(MSG_DONTWAIT | MSG_NOSIGNAL | MSG_PEEK | MSG_WAITALL);
    const std::int64_t size = read(one_buffer());
    if (!arguments_.pointer(4).is_null()) {
      caller_.store(arguments_.pointer(5), socklen_t{0});  // A stream gives no sender.
    }
    return size;
  }

  // Calls `step` with a buffer for the next chunk, until it says to stop. As in the kernel, an error after
  // some progress gives the progress.
  template <typename Step>
  std::int64_t in_chunks(Approval /*approval*/, std::size_t size, const Step& step) {
    const auto buffer = std::make_unique_for_overwrite<std::byte[]>(std::min(size, kLargestChunk));
    try {
      while (step(std::span(buffer.get(), std::min(size - done_, kLargestChunk))) && done_ < size) {
        cancellation_.check();
      }
    } catch (const CallError&) {
      if (done_ == 0) {
        throw;
      }
    }
    return static_cast<std::int64_t>(done_);
  }

  std::int64_t read(GuestBuffers buffers) {
    return in_chunks(
        caller_.ask_about_descriptor(Request::Kind::kReadDescriptor, arguments_.integer(0)), buffers.size(),
        [&](std::span<std::byte> chunk) {
          const std::size_t size = caller_.waiting([&]() -> std::size_t {
            if (file_.stream() == STDIN_FILENO) {
              return read_standard_input(authority_, cancellation_, chunk, blocks());
            }
            return retry_when_ready(cancellation_, file_.get(), POLLIN, blocks(), [&] { return read_once(chunk); });
          });
          buffers.scatter(chunk.first(size));  // Only what the kernel wrote: the rest of the buffer is the host's.
          done_ += size;
          return file_.kind() == OpenFile::Kind::kStored ? size == chunk.size()
                                                         : size > 0 && has_flag(MSG_WAITALL) && !has_flag(MSG_PEEK);
        });
  }

  ssize_t read_once(std::span<std::byte> to) {
    if (socket_flags_) {
      return recv(file_.get(), to.data(), to.size(), *socket_flags_);
    }
    std::optional<BlockedSignals> blocked_signals;
    if (file_.kind() != OpenFile::Kind::kStored) {
      blocked_signals.emplace();
    }
    return position_ ? pread(file_.get(), to.data(), to.size(), next_position(*position_))
                     : ::read(file_.get(), to.data(), to.size());
  }

  std::int64_t write(GuestBuffers buffers) {
    return in_chunks(caller_.ask_about_descriptor(Request::Kind::kWriteDescriptor, arguments_.integer(0)),
                     buffers.size(), [&](std::span<std::byte> chunk) {
                       buffers.gather(chunk);
                       return caller_.waiting([&] { return write_all(chunk); });
                     });
  }

  bool write_all(std::span<const std::byte> bytes) {
    const BlockedSignals blocked_signals;
    while (!bytes.empty()) {
      const std::size_t size =
          file_.is_standard_stream()
              ? write_standard_stream(file_.stream(), cancellation_, bytes)
              : retry_when_ready(cancellation_, file_.get(), POLLOUT, blocks(), [&] { return write_once(bytes); });
      if (size == 0) {
        return false;
      }
      done_ += size;
      bytes = bytes.subspan(size);
    }
    return true;
  }

  ssize_t write_once(std::span<const std::byte> from) {
    if (socket_flags_) {
      return send(file_.get(), from.data(), from.size(), *socket_flags_);
    }
    return position_ ? pwrite(file_.get(), from.data(), from.size(), next_position(*position_))
                     : ::write(file_.get(), from.data(), from.size());
  }

  // An overflow gives a negative position, which the kernel refuses.
  [[nodiscard]] off_t next_position(std::uint64_t start) const { return static_cast<off_t>(start + done_); }

  Authority& authority_;
  Cancellation& cancellation_;
  Caller& caller_;
  const OpenFile& file_;
  const CallArguments& arguments_;
  std::optional<std::uint64_t> position_;
  std::optional<int> socket_flags_;
  std::size_t done_ = 0;
};

}  // namespace

bool is_transfer_call(Word number) {
  return number == SYS_read || number == SYS_write || number == SYS_readv || number == SYS_writev ||
         number == SYS_pread64 || number == SYS_pwrite64 || number == SYS_sendto || number == SYS_recvfrom;
}

std::int64_t serve_transfer_call(Authority& authority, Cancellation& cancellation, Caller& caller, const OpenFile& file,
                                 Word number, const CallArguments& arguments) {
  return Transfer(authority, cancellation, caller, file, arguments).serve(number);
}

}  // namespace cheri_jni::system_calls
