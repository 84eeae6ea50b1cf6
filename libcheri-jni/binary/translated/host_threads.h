// Which thread of the host runs which of the guest's.
#pragma once

#include "libcheri-jni/binary/translated/session.h"

namespace cheri_jni::binary::translated {

// The last look-up of `own_thread`.
struct LastThread {
  std::uint64_t session = 0;
  GuestThread* thread = nullptr;
};
[[gnu::tls_model("initial-exec")]] extern constinit thread_local LastThread last_thread;

// As in `open_fast_path`, or null.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local std::uint64_t* fast_path_is_open;

// The calling thread's counterpart, which the guest starts if there is none. Throws Fault, which spares the instance
// if the guest has no room for one more.
GuestThread& find_own_thread(Session& session);
inline GuestThread& own_thread(Session& session) {
  return last_thread.session == session.identity() ? *last_thread.thread : find_own_thread(session);
}

// Has this thread's counterparts end, as when it ends itself. It is in no call.
void end_own_threads();

// Runs a guest's thread on a new one of the host. `announce` is told its ID before it runs. Gives that too, or throws
// CallError.
pid_t start_library_thread(Session& session, const ThreadFacts& facts, const translator::ThreadStart& start,
                           const std::function<void(pid_t)>& announce);

}  // namespace cheri_jni::binary::translated
