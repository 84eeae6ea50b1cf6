// The JVM's end of a class's warden: see warden/protocol.h.
#pragma once

#include <sys/types.h>

#include <array>
#include <mutex>
#include <string>

#include "libcheri-jni/confinement/confinement.h"
#include "libcheri-jni/process/warden/protocol.h"
#include "libcheri-jni/support/descriptor.h"

namespace cheri_jni::process {

// The warden is the JVM's only child here, and is waited for by its ID, so the JVM's other children are left alone.
// Thread-safe. Throws SetupError.
class Warden {
 public:
  Warden(std::string program, const Confinement& confinement);
  ~Warden();

  // Starts another warden first if someone has killed this one.
  void order(const cheri_jni_order& order, const std::array<int, CHERI_JNI_ORDER_DESCRIPTORS>& descriptors);

 private:
  void start();
  void stop();

  const std::string program_;
  const Confinement& confinement_;
  std::mutex mutex_;
  Descriptor socket_;
  pid_t process_ = 0;
};

// The two ends of a socket that keeps packets apart.
std::array<Descriptor, 2> make_packet_sockets();

// For a system call that has just set errno.
[[noreturn]] void fail_to_start(std::string_view step);

}  // namespace cheri_jni::process
