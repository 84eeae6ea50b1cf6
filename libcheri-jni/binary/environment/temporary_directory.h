// Private directories that are deleted with all that they hold. A cleaner may delete them sooner.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "libcheri-jni/support/descriptor.h"

namespace cheri_jni::binary {

// A sandbox class's, with a fresh name in $TMPDIR, or else in /tmp, or else in the last resort. If none can be written,
// it has a path at which nothing can be made, since most libraries need no temporary file. Thread-safe.
class TemporaryRoot {
 public:
  static void set_last_resort(std::string directory);  // Before any is made.

  TemporaryRoot();  // Throws ResourceShortage.
  TemporaryRoot(const TemporaryRoot&) = delete;
  TemporaryRoot& operator=(const TemporaryRoot&) = delete;
  ~TemporaryRoot();

  // Absolute, with no link in it.
  [[nodiscard]] const std::string& path() const { return path_; }

  [[nodiscard]] bool was_made() const;

  // Makes the directory again if it is gone, and `child` in it. False if that fails, or another has taken the name.
  bool restore(const std::string& child = ".");

  // Whether `path` still names the directory that this made.
  bool is_intact();

 private:
  [[nodiscard]] bool is_at_path() const;
  bool make_in(const char* parent);
  bool open_and_lock();

  std::string path_;
  std::mutex mutex_;
  Descriptor directory_;
};

// An instance's TMPDIR. Thread-safe.
class TemporaryDirectory {
 public:
  TemporaryDirectory(std::shared_ptr<TemporaryRoot> root, std::string name);
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  [[nodiscard]] const std::string& path() const { return path_; }

  // As in TemporaryRoot.
  bool restore() { return root_->restore(name_); }

 private:
  const std::shared_ptr<TemporaryRoot> root_;
  const std::string name_;
  const std::string path_;
};

}  // namespace cheri_jni::binary
