#include "libcheri-jni/binary/process/session.h"

#include <pthread.h>

#include "libcheri-jni/binary/process/calls.h"
#include "libcheri-jni/binary/process/crash_report.h"
#include "libcheri-jni/binary/process/notices.h"
#include "libcheri-jni/binary/process/process_guest.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary::process {

Session::Session(const SessionSetup& setup, Owner& owner)
    : name_(setup.name),
      limits_(setup.limits),
      addresses_(setup.addresses),
      serve_library_thread_(setup.serve_library_thread),
      owner_(owner),
      region_(std::make_shared<SharedRegion>(addresses_->place_heap(name_, limits_, false))),
      loans_(region_, limits_.memory),
      buffers_(BorrowedBuffers::create(region_, *this, limits_.memory)),
      files_(*region_, *buffers_),
      channels_(std::make_shared<ChannelPool>(region_)),
      approvals_(owner_, *channels_),
      child_(setup.start_process(*region_, files_.take_guest_end(), approvals_)) {}

Session::~Session() { channels_->disconnect(); }

std::shared_ptr<Session> Session::start(const SessionSetup& setup, Owner& owner) {
  auto session = std::make_shared<Session>(setup, owner);
  session->region_->lasting()->attach(session, session->region_->heap());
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
  region_->lasting()->detach(*this);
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
  }
  loans_.end_loan(cheri_jni_heap_address(pointer));
}

void Session::with_guest(const std::function<void(Guest&)>& action) {
  try {
    visit_guest(*this, action);
  } catch (const Fault& fault) {
    if (fault.ends_instance() && !is_bad_access(fault)) {
      fail(fault);
    }
    throw;
  }
}

Range Session::expose_heap() {
  Range exposed = region_->heap();
  with_guest([&](Guest& guest) {
    exposed.end = static_cast<ProcessGuest&>(guest).ask(CHERI_JNI_EXPOSE_HEAP, {}).pointer(0).unchecked();
  });
  return exposed;
}

bool Session::deactivate(Range pages, bool is_forced) {
  bool is_inactive = false;
  try {
    visit_guest(*this, [&](ProcessGuest& guest) { is_inactive = guest.deactivate(pages, is_forced); });
  } catch (const Fault& fault) {
    if (fault.ends_instance()) {
      throw;
    }
  }
  return is_inactive;
}

void Session::fail(const Fault& cause) {
  if (end(cause, calls != 0) == Ending::kUnseen) {
    owner_.report(cause);
  }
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
  files_.stop();
  const cheri_jni_layout& layout = region_->layout();
  const Word used = region_->header(&cheri_jni_shared::heap_used).load().between(0, layout.heap_size).value_or(0);
  addresses_->finish_dying(layout, region_->java_view().end(used));
  if (ending == Ending::kUnseen) {
    owner_.report(death);
  }
  {
    const std::lock_guard lock(mutex_);
    is_dead_ = true;
    died_.notify_all();
  }
  buffers_->close();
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
