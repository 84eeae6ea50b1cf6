// The fast path into a translated sandbox, for a thread that calls one instance again and again. The thread keeps a
// GuestRun between calls, and native_entry.S does what Session::call_function does before and after the guest runs. So
// a call that never leaves the guest's code runs no C++ at all. The functions are in calls.cc.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "libcheri-jni/compartment.h"

namespace cheri_jni::translator {
struct RunState;
}

namespace cheri_jni::binary::translated {

class GuestRun;
class Session;
struct GuestThread;

// One thread's. It is good only while its instance is known to be alive.
struct FastPath {
  translator::RunState* run = nullptr;  // Null unless the thread's fast path leads to a translated sandbox.
  GuestThread* thread = nullptr;
  Word stack = 0;

  // A call turns back if any of these is set, and needs `leave_fast_path` if either of the first two is by its end.
  const std::atomic<std::uint32_t>* attention = nullptr;
  const std::atomic<bool>* has_shadow_copies = nullptr;
  const std::atomic<bool>* has_lost_file = nullptr;

  bool has_returned = true;  // What the gate said of a call that has left the guest's code.

  Session* session = nullptr;
  std::uint64_t session_identity = 0;
  Host* host = nullptr;
  Word thread_stack = 0;  // GuestThread::stack, between calls.
  std::shared_ptr<GuestRun> kept;
};

[[nodiscard]] bool is_translated(Instance& instance);

// Opens `path` to an instance that this thread has just called, unless it is in a call or the next has more to do.
//
// `is_open` is set to zero when the guest's thread ends, so that word must never be freed. Calls on the fast path must
// not nest in any other, and have no argument on the stack. Host::begin is not called.
[[nodiscard]] bool open_fast_path(FastPath& path, Instance& instance, Host& host, std::uint64_t& is_open);

// When native_entry.S asks for it; otherwise it does no harm. Ends the call as Instance::call would, and so may throw
// Fault. Says whether the fast path is still open.
bool leave_fast_path(FastPath& path);

}  // namespace cheri_jni::binary::translated
