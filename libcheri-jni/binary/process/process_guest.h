// A process sandbox's thread, as the host sees it while the thread waits.
#pragma once

#include "libcheri-jni/binary/process/session.h"
#include "libcheri-jni/binary/session/binary_guest.h"

namespace cheri_jni::binary::process {

// Its thread copies what is not in the region, so the JVM needs no right to trace the process.
class ProcessGuest final : public BinaryGuest {
 public:
  // `host` is null for requests that must not call it.
  ProcessGuest(Session& session, Channel& channel, Host* host)
      : BinaryGuest(session), session_(session), channel_(channel), host_(host) {}

  // Before the turn passes to the library's code, which may make a system call at once.
  void prepare_for_library() {
    if (session_.needs_syncing()) {
      session_.sync_to_guest();
    }
    channel_.takes_approvals.store(true, std::memory_order_relaxed);
  }

  // The sandbox's next message. Meanwhile activates shadow copies for it, and answers the supervisor's requests.
  Message receive(const Deadline& deadline = std::nullopt);

  // For a request that runs no library code, and so has a deadline.
  Message ask(cheri_jni_message kind, const Words& words);

 private:
  GuestInteger<Word> request(cheri_jni_message kind, const Words& words) override {
    return ask(kind, words).integer(0);
  }
  SharedBytes buffer() override { return channel_.buffer(); }
  [[nodiscard]] bool is_on_other_core() const override { return true; }

  Session& session_;
  Channel& channel_;
  Host* const host_;
};

}  // namespace cheri_jni::binary::process
