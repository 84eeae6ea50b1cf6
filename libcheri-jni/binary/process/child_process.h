// The processes of a class's instances, as far as their start and end go.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>

#include "libcheri-jni/binary/libraries/library_set.h"
#include "libcheri-jni/binary/process/fork_server.h"
#include "libcheri-jni/binary/region/shared_region.h"

namespace cheri_jni::binary::process {

// Destroying it kills the process.
class ChildProcess {
 public:
  virtual ~ChildProcess() = default;

  // Of its shared file.
  [[nodiscard]] virtual std::uint64_t bytes_in_use() const = 0;

  // Of all its threads. Zero if that cannot be told.
  [[nodiscard]] virtual std::uint64_t processor_nanoseconds() const { return 0; }

  // From any thread. Does not wait.
  virtual void command(cheri_jni_command command) = 0;

  // Waits for an event from the sandbox, or for the fork server's report of its death. For one thread.
  using Event = GuestInteger<std::uint32_t>;
  virtual std::variant<Event, cheri_jni_status> await_event() = 0;

  // After the death: waits for the supervisor's threads, and removes the temporary directory.
  virtual void clean_up() = 0;
};

// What the instances of one class are made from. Throws SetupError.
class ProcessFactory : public std::enable_shared_from_this<ProcessFactory> {
 public:
  ProcessFactory(std::shared_ptr<const LibraryFile> library, const std::string& server_program, Authority& authority);

  // Returns once the process is confined and supervised. It has run no library code yet.
  std::unique_ptr<ChildProcess> start(SharedRegion& region, Descriptor files, Approver& approver);

  const Limits limits;
  const std::unique_ptr<Confinement> confinement;
  const std::shared_ptr<ForkServer> server;
  LibrarySet libraries;
};

}  // namespace cheri_jni::binary::process
