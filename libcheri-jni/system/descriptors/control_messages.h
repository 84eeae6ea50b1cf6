// The control messages that go with data on a socket.
#pragma once

#include <sys/socket.h>

#include <memory>
#include <span>
#include <vector>

#include "libcheri-jni/system/descriptors/table_caller.h"

namespace cheri_jni::system_calls {

inline constexpr std::size_t kLargestControl = 4096;  // It holds the most descriptors that one message can.

// The host's own copy of those to send, with its own numbers for the descriptors in them.
struct OutgoingControl {
  std::vector<std::byte> bytes;
  std::vector<std::shared_ptr<OpenFile>> files;
};

// Throws CallError unless each is of a harmless kind, and the sandbox may use each descriptor in full.
OutgoingControl load_control(TableCaller& caller, GuestPointer from, GuestInteger<std::size_t> size);

// Takes the descriptors that the kernel has put in `message`, which must be the host's.
std::vector<std::shared_ptr<OpenFile>> take_received_files(const msghdr& message);

// Gives those to the sandbox, and puts its numbers in their place. As in the kernel, the rest of the control messages
// is cut off where a descriptor finds no room.
void install_received_files(TableCaller& caller, msghdr& message, std::span<std::shared_ptr<OpenFile>> files,
                            int flags);

}  // namespace cheri_jni::system_calls
