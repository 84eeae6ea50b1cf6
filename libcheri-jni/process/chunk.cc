#include "libcheri-jni/process/chunk.h"

#include <emmintrin.h>

#include <algorithm>
#include <cstring>

#include "libcheri-jni/process/bus_error.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::process {
namespace {

constexpr std::size_t kLane = sizeof(__m128i);
constexpr std::size_t kBlock = 2048;

// Each byte is read once here, so `agreed` and `to` get the same value even if `from` is changing.
void carry_block(const std::byte* from, std::byte* agreed, std::byte* to, std::size_t size) {
  std::size_t at = 0;
  for (; at + kLane <= size; at += kLane) {
    const __m128i now = *reinterpret_cast<const volatile __m128i_u*>(from + at);
    auto* before = reinterpret_cast<__m128i_u*>(agreed + at);
    unsigned changed = 0xFFFFU ^ static_cast<unsigned>(_mm_movemask_epi8(_mm_cmpeq_epi8(now, *before)));
    *before = now;
    if (changed == 0xFFFF) {
      *reinterpret_cast<__m128i_u*>(to + at) = now;
      continue;
    }
    for (; changed != 0; changed &= changed - 1) {
      const std::size_t index = at + static_cast<std::size_t>(__builtin_ctz(changed));
      to[index] = agreed[index];
    }
  }
  for (; at < size; ++at) {
    const std::byte now = *static_cast<const volatile std::byte*>(from + at);
    if (now != agreed[at]) {
      to[at] = agreed[at] = now;
    }
  }
}

// Both sides race with this by design. What it misses is carried the next time.
void carry_changes(const std::byte* from, std::byte* agreed, std::byte* to, std::size_t size) {
  for (std::size_t at = 0; at < size; at += kBlock) {
    const std::size_t count = std::min(kBlock, size - at);
    if (std::memcmp(from + at, agreed + at, count) != 0) {
      carry_block(from + at, agreed + at, to + at, count);
    }
  }
}

}  // namespace

Chunk::Chunk(const Loan& loan, std::byte* original, std::size_t offset, std::size_t size)
    : loan_(loan),
      original_(original + offset, size),
      copy_(loan.bytes().data() + offset),
      agreed_(std::make_unique_for_overwrite<std::byte[]>(size)) {
  touch_original([this] { std::ranges::copy(original_, agreed_.get()); });
  std::copy_n(agreed_.get(), size, copy_);
}

void Chunk::carry_to_sandbox() {
  touch_original([this] { carry_changes(original_.data(), agreed_.get(), copy_, size()); });
}

// The sandbox can lift the protection of a read-only loan. What it then writes goes no further.
void Chunk::carry_to_jvm() {
  if (loan_.terms().writable) {
    loan_.check_canaries();
    touch_original([this] { carry_changes(copy_, agreed_.get(), original_.data(), size()); });
  }
}

void Chunk::discard_copy() const {
  const std::size_t before = -reinterpret_cast<std::uintptr_t>(copy_) % CHERI_JNI_PAGE;
  if (size() >= before + CHERI_JNI_PAGE) {
    Window::discard({copy_ + before, (size() - before) / CHERI_JNI_PAGE * CHERI_JNI_PAGE});
  }
}

void Chunk::touch_original(const std::function<void()>& access) const {
  if (!survives_bus_error(original_, access)) {
    throw Fault(Reason::kBusError,
                text("the file under a mapped buffer of ", loan_.terms().size, " bytes was truncated"));
  }
}

}  // namespace cheri_jni::process
