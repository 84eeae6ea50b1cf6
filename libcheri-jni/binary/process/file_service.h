// The JVM's side of abi/region_files.h, for a process sandbox.
#pragma once

#include <future>
#include <memory>

#include "libcheri-jni/binary/loans/borrowed_buffers.h"

namespace cheri_jni::binary::process {

// Requests are served by a thread with a descriptor table of its own. Record locks belong to a table, so closing a
// guest's file there releases none of Java's. One thread uses this object at a time.
class FileService {
 public:
  // Both are used until `stop`. Throws SetupError.
  FileService(SharedRegion& region, BorrowedBuffers& buffers);

  [[nodiscard]] Descriptor take_guest_end() { return std::move(guest_end_); }

  // Many instances never need the thread. If it cannot start, every request fails.
  void start();

  // Once the guest is dead. Waits a moment for its files to be closed, as they hold its locks.
  void stop();

 private:
  class Server;

  const std::shared_ptr<Server> server_;
  Descriptor socket_;
  Descriptor guest_end_;
  std::future<void> finished_;
};

}  // namespace cheri_jni::binary::process
