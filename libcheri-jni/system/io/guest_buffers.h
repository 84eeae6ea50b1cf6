// Moving data between the kernel and a sandbox's buffers.
#pragma once

#include <sys/uio.h>

#include <algorithm>
#include <climits>
#include <memory>
#include <span>
#include <vector>

#include "libcheri-jni/system/core/caller.h"

namespace cheri_jni::system_calls {

struct GuestBuffer {  // As struct iovec.
  Word base;
  std::size_t size;
};

inline std::vector<GuestBuffer> load_buffers(Caller& caller, GuestPointer from, GuestInteger<std::size_t> count) {
  return load_array<GuestBuffer>(caller, from, require_up_to(count, IOV_MAX));
}

// For one call. Where the engine allows, the kernel gets the sandbox's memory itself. Otherwise data passes through a
// buffer of the host's, as that memory may be freed or moved during a wait.
class GuestBuffers {
 public:
  static constexpr std::size_t kLargestChunk = std::size_t{256} << 10;

  // No signal ends a transfer with a stored file, and all that it touches comes into memory.
  static constexpr std::size_t kLargestDirectChunk = std::size_t{8} << 20;

  GuestBuffers(Caller& caller, std::span<GuestBuffer> pieces) : caller_(caller), pieces_(pieces) {
    for (const GuestBuffer& piece : pieces_) {
      size_ += std::min(piece.size, kLargestTransfer - size_);
    }
  }

  [[nodiscard]] std::size_t size() const { return size_; }

  // `step(vectors, done)` makes the system call, within a wait, and gives how many bytes it moved. If `repeats`, it is
  // made again after each whole chunk.
  template <typename Step>
  std::int64_t read(Approval /*approval*/, bool repeats, const Step& step) {
    return move(true, repeats, step);
  }
  template <typename Step>
  std::int64_t write(Approval /*approval*/, const Step& step) {
    return move(false, true, step);
  }

  // For a call that can report bytes which it did not store. The host's buffer must then hold nothing of the host's.
  void clear_first() { clears_ = true; }

 private:
  static constexpr std::size_t kLargestTransfer = 0x7FFFF000;  // As in the kernel.

  template <typename Step>
  std::int64_t move(bool fills, bool repeats, const Step& step) {
    iovec only{};
    std::vector<iovec> several(pieces_.size() > 1 ? pieces_.size() : 0);
    const std::span vectors = pieces_.size() == 1 ? std::span(&only, 1) : std::span(several);
    const auto make_step = [&](std::span<iovec> part, std::size_t done) {
      return static_cast<std::size_t>(caller_.waiting([&] { return step(part, done); }));
    };
    if (find_all(vectors, fills)) {
      if (!repeats || size_ <= kLargestDirectChunk) {
        return static_cast<std::int64_t>(make_step(vectors, 0));
      }
      return in_chunks(kLargestDirectChunk, true, [&](std::size_t done, std::size_t size) {
        std::vector<iovec> part = part_of(vectors, done, size);
        return make_step(part, done);
      });
    }
    const std::size_t room = std::min(size_, kLargestChunk);
    const auto buffer =
        clears_ ? std::make_unique<std::byte[]>(room) : std::make_unique_for_overwrite<std::byte[]>(room);
    return in_chunks(room, repeats, [&](std::size_t done, std::size_t size) {
      const std::span chunk(buffer.get(), size);
      if (!fills) {
        consume(chunk, false);
      }
      only = {chunk.data(), chunk.size()};
      const std::size_t moved = make_step(std::span(&only, 1), done);
      if (fills) {
        consume(chunk.first(std::min(moved, size)), true);  // The rest of the buffer is the host's.
      }
      return moved;
    });
  }

  template <typename MoveChunk>
  std::int64_t in_chunks(std::size_t room, bool repeats, const MoveChunk& move_chunk) {
    std::size_t done = 0;
    try {
      for (bool goes_on = true; goes_on;) {
        const std::size_t size = std::min(size_ - done, room);
        const std::size_t moved = move_chunk(done, size);
        done += moved;
        goes_on = repeats && moved == size && done < size_;
      }
    } catch (const CallError&) {
      if (done == 0) {  // As in the kernel, an error after some progress gives the progress.
        throw;
      }
    }
    return static_cast<std::int64_t>(done);
  }

  static std::vector<iovec> part_of(std::span<const iovec> vectors, std::size_t start, std::size_t size) {
    std::vector<iovec> part;
    for (const auto& [base, length] : vectors) {
      const std::size_t skipped = std::min(start, length);
      if (const std::size_t taken = std::min(length - skipped, size); taken != 0) {
        part.push_back({static_cast<std::byte*>(base) + skipped, taken});
        size -= taken;
      }
      start -= skipped;
    }
    return part;
  }

  bool find_all(std::span<iovec> vectors, bool fills) {
    for (std::size_t i = 0; i < vectors.size(); ++i) {
      const auto [base, size] = pieces_[i];
      vectors[i] = {size == 0 ? nullptr : caller_.memory().direct(GuestPointer(base), size, fills), size};
      if (size != 0 && vectors[i].iov_base == nullptr) {
        return false;
      }
    }
    return true;
  }

  // GuestMemory checks each access.
  void consume(std::span<std::byte> bytes, bool fills) {
    while (!bytes.empty()) {
      GuestBuffer& piece = pieces_.front();
      const std::span part = bytes.first(std::min(piece.size, bytes.size()));
      if (!part.empty()) {
        fills ? caller_.memory().write(GuestPointer(piece.base), part)
              : caller_.memory().read(GuestPointer(piece.base), part);
      }
      bytes = bytes.subspan(part.size());
      piece = {piece.base + part.size(), piece.size - part.size()};
      pieces_ = pieces_.subspan(piece.size == 0 ? 1 : 0);
    }
  }

  Caller& caller_;
  std::span<GuestBuffer> pieces_;  // Consumed from the front.
  std::size_t size_ = 0;
  bool clears_ = false;
};

}  // namespace cheri_jni::system_calls
