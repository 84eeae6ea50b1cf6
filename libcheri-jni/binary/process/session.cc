#include "libcheri-jni/binary/process/session.h"

#include <pthread.h>

#include "libcheri-jni/binary/process/calls.h"
#include "libcheri-jni/binary/session/crash_report.h"

namespace cheri_jni::binary::process {
namespace {

Death death_of(const cheri_jni_status& status) {
  switch (status.kind) {
    case CHERI_JNI_EXITED:
      return {Death::kExited, status.number};
    case CHERI_JNI_KILLED_FOR_MEMORY:
      return {Death::kKilledForMemory, 0};
    case CHERI_JNI_KILLED_FOR_THREADS:
      return {Death::kKilledForThreads, CHERI_JNI_MOST_THREADS};
    default:
      return {Death::kKilled, status.number};
  }
}

}  // namespace

Session::Session(const SessionSetup& setup, Owner& given_owner, const StartProcess& start_process)
    : BinarySession(setup, given_owner, false),
      files_(*region(), buffers()),
      channels_(std::make_shared<ChannelPool>(region())),
      approvals_(owner(), *channels_),
      child_(start_process(*region(), files_.take_guest_end(), approvals_)) {}

Session::~Session() { channels_->disconnect(); }

bool Session::stop(bool wants_traces) {
  const bool is_seen = has_calls();
  const bool has_output = region()->header(&cheri_jni_shared::has_unwritten_output).load() != 0;
  child_->command(wants_traces || has_output ? CHERI_JNI_TRACE_AND_KILL : CHERI_JNI_KILL);
  approvals_.close();
  channels_->interrupt_all();
  return is_seen;
}

std::vector<NativeFrame> Session::await_frames(Channel& channel) {
  if (!wants_traces()) {
    return {};
  }
  await_death(std::chrono::seconds(1));
  return take_frames(channel.shared(&cheri_jni_channel::trace));
}

void Session::watch() {
  auto event = child_->await_event();
  for (; std::holds_alternative<ChildProcess::Event>(event); event = child_->await_event()) {
    handle_event(std::get<ChildProcess::Event>(event));
  }
  log_notices();
  const Fault death = explain_death(death_of(std::get<cheri_jni_status>(event)), *region(), loans(), limits());
  const Ending ending = end(death, false);
  // While it lived, the process could undo a wake-up.
  channels_->interrupt_all();
  files_.stop();
  finish_dying(ending == Ending::kUnseen ? std::optional(death) : std::nullopt);
  child_->clean_up();
}

void Session::handle_event(ChildProcess::Event event) {
  if (event == CHERI_JNI_EVENT_FILES) {
    files_.start();
    return;
  }
  if (has_ended()) {
    return;
  }
  if (event == CHERI_JNI_EVENT_DYING) {
    child_->command(CHERI_JNI_KILL_SOON);
    return;
  }
  if (event == CHERI_JNI_EVENT_NOTICE) {
    log_notices();
    return;
  }
  try {
    // Each number has one thread at a time, which bounds how many the sandbox can make the JVM start.
    Channel& channel = channels_->accept(event);
    try {
      std::thread([session = std::static_pointer_cast<Session>(shared_from_this()), &channel] {
        pthread_setname_np(pthread_self(), "cheri-jni-guest");
        serve_library_thread(*session, channel);
      }).detach();
    } catch (const std::system_error&) {
      channels_->release(channel, CHERI_JNI_REFUSED);
    }
  } catch (const Fault& fault) {
    if (end(fault, false) == Ending::kUnseen) {
      owner().report(fault);
    }
  }
}

}  // namespace cheri_jni::binary::process
