#include "libcheri-jni/binary/process/process_guest.h"

#include <sys/mman.h>

#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary::process {
namespace {

// Such requests take microseconds. This only has to tell silence from a very busy machine.
constexpr std::chrono::seconds kPatience{60};

}  // namespace

Message ProcessGuest::receive(const Deadline& deadline) {
  for (Message message;;) {
    session_.throw_if_ended();
    const bool has_message = channel_.receive(message, deadline);
    session_.throw_if_ended();
    if (!has_message) {
      if (host_ != nullptr) {
        session_.approvals().answer(channel_, *this, *host_);
      }
    } else if (message.kind() == CHERI_JNI_ACTIVATE) {
      check(deadline);
      channel_.send(CHERI_JNI_RESULT, session_.activate(message.pointer(0), message.integer(1), message.integer(2)));
    } else {
      channel_.takes_approvals.store(false, std::memory_order_relaxed);
      return message;
    }
  }
}

Message ProcessGuest::ask(cheri_jni_message kind, const Words& words) {
  channel_.send(kind, words);
  // The host may be in the middle of an operation, so it is asked for no approvals.
  const Message answer =
      ProcessGuest(session_, channel_, nullptr).receive(std::chrono::steady_clock::now() + kPatience);
  if (answer.kind() != CHERI_JNI_RESULT) {
    throw broken_protocol(text("message ", answer.kind().unchecked(), " is no answer"));
  }
  return answer;
}

}  // namespace cheri_jni::binary::process
