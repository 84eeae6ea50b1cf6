#include "libcheri-jni/binary/region/shared_region.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "libcheri-jni/setup_failure.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary {
namespace {

constexpr std::size_t kExportGranule = 256 << 10;

}  // namespace

Fault broken_protocol(std::string_view how) { return {Reason::kCrash, text("the process broke the protocol: ", how)}; }

SharedRegion::SharedRegion(Placement placement)
    : layout_(placement.layout),
      lasting_(std::move(placement.lasting)),
      file_(memfd_create("cheri-jni", MFD_CLOEXEC | MFD_ALLOW_SEALING)),
      view_size_(cheri_jni_heap_offset(&layout_) + layout_.heap_size + CHERI_JNI_LOANS_SIZE),
      exported_(layout_.heap_size / kExportGranule / 64) {
  if (!file_.is_open() || ftruncate(file_.get(), static_cast<off_t>(view_size_)) != 0 ||
      fcntl(file_.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    fail_setup("cannot start a process sandbox: creating its memory");
  }
  void* view = mmap(nullptr, view_size_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file_.get(), 0);
  if (view == MAP_FAILED) {
    fail_setup("cannot start a process sandbox: reserving addresses for its memory");
  }
  view_ = static_cast<std::byte*>(view);
  heap_ = view_ + cheri_jni_heap_offset(&layout_);
  // A core dump of the JVM would fill in every hole.
  madvise(view_, view_size_, MADV_DONTDUMP);
  madvise(view_, view_size_, MADV_DONTFORK);
  try {
    java_view_ = std::make_unique<JavaView>(placement.sandbox, std::move(placement.heap), heap_);
  } catch (const std::exception&) {
    munmap(view_, view_size_);
    throw;
  }
}

SharedRegion::~SharedRegion() {
  java_view_.reset();
  munmap(view_, view_size_);
}

SharedRegion::States SharedRegion::states(GuestPointer address, std::size_t size) const {
  if (!find(address, size)) {
    return {};
  }
  // The table has a byte for each page of the heap, and the range lies within the heap.
  auto* table = reinterpret_cast<std::uint8_t*>(view_ + sizeof(cheri_jni_shared));
  const Word offset = address.unchecked() - layout_.heap;
  States found{.all = 0xFF};
  for (Word page = offset / CHERI_JNI_PAGE; page * CHERI_JNI_PAGE < offset + size && found.all != 0; ++page) {
    const std::uint8_t state = Shared(table[page]).load().unchecked();
    found.all &= state;
    found.any |= state;
  }
  return found;
}

void SharedRegion::discard(SharedBytes pages) { madvise(pages.unchecked().data(), pages.size(), MADV_REMOVE); }

// Exporting the same addresses again writes nothing that other threads read.
std::optional<SharedBytes> SharedRegion::export_to_java(GuestPointer address, std::size_t size) {
  if (!find(address, size)) {
    return std::nullopt;
  }
  const Word offset = address.unchecked() - layout_.heap;
  if (offset + size > kept_for_java_) {
    if (!java_view_->keep({address.unchecked(), address.unchecked() + size})) {
      return std::nullopt;
    }
    kept_for_java_ = offset + size;
  }
  header(&cheri_jni_shared::has_exports).store(std::uint32_t{1});
  for (std::size_t granule = offset / kExportGranule; granule * kExportGranule < offset + size; ++granule) {
    std::atomic<std::uint64_t>& bits = exported_[granule / 64];
    if (const std::uint64_t bit = std::uint64_t{1} << granule % 64; (bits & bit) == 0) {
      bits |= bit;
    }
  }
  return SharedBytes(reinterpret_cast<std::byte*>(address.unchecked()), size);
}

// Java may take long to collect one small buffer, and restarts should not pile up whole heaps meanwhile.
void SharedRegion::shrink_to_exports() {
  java_view_->end(0);
  std::byte* unused = view_;
  for (std::size_t word = 0; word < exported_.size(); ++word) {
    for (std::uint64_t bits = exported_[word]; bits != 0; bits &= bits - 1) {
      std::byte* granule = heap_ + (word * 64 + __builtin_ctzll(bits)) * kExportGranule;
      discard(std::span(unused, granule));
      unused = granule + kExportGranule;
    }
  }
  if (unused != view_) {
    const std::span rest(unused, view_ + view_size_);
    discard(rest);
    if (munmap(rest.data(), rest.size()) == 0) {
      view_size_ -= rest.size();
    }
  }
}

}  // namespace cheri_jni::binary
