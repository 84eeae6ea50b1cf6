#include "libcheri-jni/binary/loans/chunk.h"

#include <algorithm>

#include "libcheri-jni/binary/loans/bus_error.h"
#include "libcheri-jni/support/changes.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary {

Chunk::Chunk(const Loan& loan, std::byte* original, std::size_t offset, std::size_t size)
    : loan_(loan),
      original_(original + offset, size),
      copy_(loan.bytes().data() + offset),
      agreed_(std::make_unique_for_overwrite<std::byte[]>(size)) {
  touch_original([this] { std::ranges::copy(original_, agreed_.get()); });
  std::copy_n(agreed_.get(), size, copy_);
}

void Chunk::sync_to_guest() {
  touch_original([this] { carry_changes(original_.data(), agreed_.get(), copy_, size()); });
}

// The sandbox can lift the protection of a read-only loan. What it then writes goes no further.
void Chunk::sync_to_host() {
  if (loan_.terms().writable) {
    loan_.check_canaries();
    touch_original([this] { carry_changes(copy_, agreed_.get(), original_.data(), size()); });
  }
}

void Chunk::discard_copy() const {
  const std::size_t before = -reinterpret_cast<std::uintptr_t>(copy_) % CHERI_JNI_PAGE;
  if (size() >= before + CHERI_JNI_PAGE) {
    SharedRegion::discard({copy_ + before, (size() - before) / CHERI_JNI_PAGE * CHERI_JNI_PAGE});
  }
}

void Chunk::touch_original(const std::function<void()>& access) const {
  if (!survives_bus_error(original_, access)) {
    throw Fault(Reason::kBusError,
                text("the file under a mapped buffer of ", loan_.terms().size, " bytes was truncated"));
  }
}

}  // namespace cheri_jni::binary
