#include "libcheri-jni/binary/process/session.h"

#include <pthread.h>

#include "libcheri-jni/binary/process/crash_report.h"
#include "libcheri-jni/binary/process/notices.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary::process {

Session::Session(const SessionSetup& setup, Owner& owner)
    : name_(setup.name),
      limits_(setup.limits),
      addresses_(setup.addresses),
      serve_library_thread_(setup.serve_library_thread),
      owner_(owner),
      region_(std::make_shared<SharedRegion>(addresses_->place_heap(limits_))),
      loans_(region_, limits_.memory),
      copies_(limits_.memory),
      channels_(std::make_shared<ChannelPool>(region_)),
      approvals_(owner_, *channels_),
      child_(setup.start_process(*region_, approvals_)) {}

Session::~Session() { channels_->disconnect(); }

std::shared_ptr<Session> Session::start(const SessionSetup& setup, Owner& owner) {
  auto session = std::make_shared<Session>(setup, owner);
  try {
    session->watcher_ = std::thread([session] { session->watch(); });
  } catch (const std::system_error& error) {
    session->child_->command(CHERI_JNI_KILL);
    throw ResourceShortage(text("cannot start a process sandbox: ", error.what()));
  }
  return session;
}

void Session::shut_down() {
  // The watcher may be about to report a death.
  if (end({Reason::kTerminated, "the instance was destroyed"}, false) == Ending::kTooLate &&
      watcher_.get_id() != std::this_thread::get_id()) {
    await_death(std::chrono::seconds(10));
  }
  const bool is_called_by_own_thread = owner_.cut();
  if (await_death(std::chrono::seconds(10)) && !is_called_by_own_thread) {
    watcher_.join();
  } else {
    watcher_.detach();
  }
}

Session::Ending Session::end(const Fault& cause, bool wants_traces) {
  {
    const std::lock_guard lock(mutex_);
    if (cause_) {
      return Ending::kTooLate;
    }
    cause_ = cause;
    is_tracing_ = wants_traces;
    addresses_->begin_dying(cause);
    has_ended_ = true;
  }
  const Ending ending = calls == 0 ? Ending::kUnseen : Ending::kSeenByCall;
  const bool has_output = region_->header(&cheri_jni_shared::has_unwritten_output).load() != 0;
  child_->command(wants_traces || has_output ? CHERI_JNI_TRACE_AND_KILL : CHERI_JNI_KILL);
  approvals_.close();
  channels_->interrupt_all();
  return ending;
}

void Session::throw_cause() const {
  if (cause_) {
    throw Fault(*cause_);
  }
}

bool Session::await_death(std::chrono::seconds patience) {
  std::unique_lock lock(mutex_);
  return died_.wait_for(lock, patience, [&] { return is_dead_; });
}

std::vector<NativeFrame> Session::await_frames(Channel& channel) {
  if (const std::lock_guard lock(mutex_); !is_tracing_) {
    return {};
  }
  await_death(std::chrono::seconds(1));
  return take_frames(channel.shared(&cheri_jni_channel::trace));
}

void Session::end_loan(Word pointer) {
  if (cheri_jni_is_shadow(pointer)) {
    paged_loans_.remove(pointer);
    copies_.remove(pointer);
  }
  loans_.end_loan(cheri_jni_heap_address(pointer));
}

void Session::log_notices() const { process::log_notices(name_, region_->header(&cheri_jni_shared::notices).load()); }

void Session::watch() {
  pthread_setname_np(pthread_self(), "cheri-jni-watch");
  auto event = child_->await_event();
  for (; std::holds_alternative<ChildProcess::Event>(event); event = child_->await_event()) {
    handle_event(std::get<ChildProcess::Event>(event));
  }
  log_notices();
  const Fault death = explain_death(std::get<cheri_jni_status>(event), *region_, loans_, limits_);
  const Ending ending = end(death, false);
  // While it lived, the process could undo a wake-up.
  channels_->interrupt_all();
  addresses_->finish_dying(region_->layout(), region_->header(&cheri_jni_shared::heap_used).load());
  if (ending == Ending::kUnseen) {
    owner_.report(death);
  }
  {
    const std::lock_guard lock(mutex_);
    is_dead_ = true;
    died_.notify_all();
  }
  child_->clean_up();
}

void Session::handle_event(ChildProcess::Event event) {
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
      std::thread([session = shared_from_this(), &channel] {
        pthread_setname_np(pthread_self(), "cheri-jni-guest");
        session->serve_library_thread_(*session, channel);
      }).detach();
    } catch (const std::system_error&) {
      channels_->release(channel, CHERI_JNI_REFUSED);
    }
  } catch (const Fault& fault) {
    if (end(fault, false) == Ending::kUnseen) {
      owner_.report(fault);
    }
  }
}

}  // namespace cheri_jni::binary::process
