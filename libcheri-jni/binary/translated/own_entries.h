// What a translated sandbox finds in /proc/self. That directory is really the JVM's, which would give away its
// addresses, its command line and its environment.
#pragma once

#include "libcheri-jni/binary/environment/process_baseline.h"
#include "libcheri-jni/binary/translated/guest_threads.h"
#include "libcheri-jni/binary/translated/window.h"

namespace cheri_jni::binary::translated {

// Entries that describe the guest are made up, and a few that describe its surroundings are the real ones.
class TranslatedBaseline final : public ProcessBaseline {
 public:
  struct Guest {
    Window& window;
    GuestThreads& threads;
    std::string auxiliary_vector;
    std::function<std::uint64_t()> bytes_in_use;
    std::function<bool()> is_killed;
  };

  TranslatedBaseline(Libraries& libraries, TemporaryDirectory& temporary_directory, Guest guest);

  bool is_own_process_entry(const std::string& path, system_calls::Access access) override;
  Descriptor substitute(const std::string& path) override;

 private:
  using Describe = std::string (*)(const Guest&);
  [[nodiscard]] Describe describer_of(const std::string& path) const;

  const Guest guest_;
  const std::string directory_;
  TemporaryDirectory& files_directory_;
  std::mutex describing_;
};

}  // namespace cheri_jni::binary::translated
