// The paths that ordinary libraries need, which a binary sandbox gets with no grant.
#pragma once

#include <sys/types.h>

#include <string>

#include "libcheri-jni/binary/environment/libraries.h"
#include "libcheri-jni/binary/environment/temporary_directory.h"
#include "libcheri-jni/system/files/baseline.h"

namespace cheri_jni::binary {

// For one instance.
class ProcessBaseline : public system_calls::Baseline {
 public:
  ProcessBaseline(Libraries& libraries, pid_t process, TemporaryDirectory& temporary_directory);

  bool allows(const std::string& path, system_calls::Access access) override;
  bool is_writable_root(const std::string& path) override { return path == temporary_directory_.path(); }
  bool is_own_process_entry(const std::string& path, system_calls::Access access) override;
  std::optional<GuestInteger<int>> descriptor_at(const std::string& path) override;
  std::optional<std::string> read_procfs_link(const std::string& path, int link) override;
  bool is_probe(const std::string& path) override;
  Descriptor substitute(const std::string& path) override { return libraries_.find_own(path); }

 private:
  Libraries& libraries_;
  const std::string process_directory_;  // In procfs.
  TemporaryDirectory& temporary_directory_;
};

}  // namespace cheri_jni::binary
