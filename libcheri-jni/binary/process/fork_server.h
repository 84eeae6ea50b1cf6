// The JVM's end of a fork server: see fork_server/protocol.h.
#pragma once

#include <sys/types.h>

#include <array>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "libcheri-jni/binary/process/confinement/confinement.h"
#include "libcheri-jni/binary/process/fork_server/protocol.h"
#include "libcheri-jni/setup_failure.h"
#include "libcheri-jni/support/descriptor.h"

namespace cheri_jni::binary::process {

// The fork server is the JVM's only child here, and is waited for by its ID, so the JVM's other children are left
// alone. Thread-safe. Throws SetupError.
class ForkServer {
 public:
  // The classes of one sandbox have the same fork server, as long as they agree on the environment. Other sandboxes do
  // not, since instances know their fork server's address layout and stack canary.
  static std::shared_ptr<ForkServer> share(const std::string& program, const Authority& authority,
                                           const Confinement& confinement);

  ForkServer(std::string program, std::vector<std::string> environment);
  ~ForkServer();

  // Starts another fork server first if someone has killed this one.
  void send(const cheri_jni_fork_request& request, std::span<const int> descriptors);

 private:
  void start();
  void stop();

  const std::string program_;
  const std::vector<std::string> environment_;
  std::mutex mutex_;
  Descriptor socket_;
  pid_t process_ = 0;
};

// The two ends of a socket that keeps packets apart.
std::array<Descriptor, 2> make_packet_sockets();

// For a system call that has just set errno. As fail_setup.
[[noreturn]] void fail_to_start(std::string_view step);

}  // namespace cheri_jni::binary::process
