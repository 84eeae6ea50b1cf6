#include "libcheri-jni/binary/libraries/library_set.h"

#include <algorithm>

namespace cheri_jni::binary {

void LibrarySet::add(std::shared_ptr<const LibraryFile> file) {
  const std::lock_guard lock(mutex_);
  all_.push_back(std::move(file));
}

bool LibrarySet::contains_string(std::string_view text) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(all_, [&](const auto& file) { return file->contains_string(text); });
}

bool LibrarySet::contains_packed_text(std::string_view text) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(all_, [&](const auto& file) { return file->contains_packed_text(text); });
}

}  // namespace cheri_jni::binary
