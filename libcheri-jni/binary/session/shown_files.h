// Has Java see the files that a guest has mapped, as abi/region_files.h describes.
#pragma once

#include <memory>

#include "libcheri-jni/abi/region_files.h"
#include "libcheri-jni/binary/region/shared_region.h"

namespace cheri_jni::binary {

// A descriptor's number, which stays open for as long as any copy of the pointer lives.
inline std::shared_ptr<const int> share_descriptor(int number, std::shared_ptr<void> owner) {
  const auto both = std::make_shared<std::pair<int, std::shared_ptr<void>>>(number, std::move(owner));
  return {both, &both->first};
}
inline std::shared_ptr<const int> share_descriptor(Descriptor file) {
  const int number = file.get();
  return share_descriptor(number, std::make_shared<Descriptor>(std::move(file)));
}

// One thread uses it at a time.
class ShownFiles {
 public:
  explicit ShownFiles(SharedRegion& region) : region_(region) {}

  // For any request but CHERI_JNI_OPEN_LOAN. `file` is open for no more than the guest may do. Gives 0 or errno.
  int answer(const cheri_jni_file_request& request, const std::shared_ptr<const int>& file);

  // That takes more than the view does, so only a guest that cuts up what it has lost gets there.
  [[nodiscard]] bool is_full() const { return shown_.size() >= 4096; }

  void clear() { shown_ = {}; }

 private:
  struct ShownFile {
    std::shared_ptr<const int> file;
    Word displacement;  // The offset in the file, less the address.

    bool operator==(const ShownFile&) const = default;
  };

  int show(Range pages, const std::shared_ptr<const int>& file, Word offset, bool writes_to_file);
  int show_again(Range pages, Range source, bool writes_to_file);

  SharedRegion& region_;
  RangeMap<ShownFile> shown_;
};

}  // namespace cheri_jni::binary
