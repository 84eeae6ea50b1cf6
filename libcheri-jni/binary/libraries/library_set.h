// The libraries of one sandbox class: the one that it was made from, and those that have joined it.
#pragma once

#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "libcheri-jni/binary/libraries/library_file.h"

namespace cheri_jni::binary {

// Thread-safe.
class LibrarySet {
 public:
  explicit LibrarySet(std::shared_ptr<const LibraryFile> first) : first_(std::move(first)), all_{first_} {}

  [[nodiscard]] const LibraryFile& first() const { return *first_; }
  void add(std::shared_ptr<const LibraryFile> file);

  // As in SandboxClass.
  [[nodiscard]] bool exports(std::string_view name) const { return first_->exports(name); }
  [[nodiscard]] bool contains_string(std::string_view text) const;
  [[nodiscard]] bool contains_packed_text(std::string_view text) const;

 private:
  const std::shared_ptr<const LibraryFile> first_;
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<const LibraryFile>> all_;
};

}  // namespace cheri_jni::binary
