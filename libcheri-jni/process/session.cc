#include "libcheri-jni/process/session.h"

#include <pthread.h>

#include "libcheri-jni/process/autopsy.h"
#include "libcheri-jni/process/conversation.h"
#include "libcheri-jni/process/notices.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::process {

Origin::Origin(const std::string& path, const std::string& host_program, Authority& authority)
    : name(authority.policy().name),
      limits(authority.policy().limits),
      confinement(Confinement::create(authority)),
      warden(Warden::share(host_program, authority, *confinement)),
      library(path) {
  confinement->add_library(library.path(), library.descriptor());
}

Session::Session(Origin& origin, Owner& owner, std::shared_ptr<Lineage> lineage)
    : name_(origin.name),
      limits_(origin.limits),
      lineage_(std::move(lineage)),
      owner_(owner),
      window_(std::make_shared<Window>(lineage_->place_heap(limits_))),
      loans_(window_, limits_.memory),
      mirrors_(limits_.memory),
      switchboard_(std::make_shared<Switchboard>(window_)),
      questions_(owner_, *switchboard_),
      child_(*origin.warden, *origin.confinement, questions_,
             {window_->layout(), limits_.memory, origin.confinement->plan()}, window_->take_file(),
             origin.library.descriptor()) {}

Session::~Session() { switchboard_->disconnect(); }

std::shared_ptr<Session> Session::start(const std::shared_ptr<Origin>& origin, Owner& owner,
                                        std::shared_ptr<Lineage> lineage) {
  auto session = std::make_shared<Session>(*origin, owner, std::move(lineage));
  try {
    // The supervisor needs the origin until the watcher has dismissed it.
    session->watcher_ = std::thread([session, origin] { session->watch(); });
  } catch (const std::system_error& error) {
    session->child_.command(CHERI_JNI_KILL);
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
    lineage_->begin_dying(cause);
    has_ended_ = true;
  }
  const Ending ending = calls == 0 ? Ending::kUnseen : Ending::kSeenByCall;
  child_.command(wants_traces ? CHERI_JNI_TRACE_AND_KILL : CHERI_JNI_KILL);
  questions_.close();
  switchboard_->interrupt_all();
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
  return take_frames(channel.shared().trace);
}

void Session::log_notices() const { process::log_notices(name_, read_once(window_->shared().notices)); }

void Session::watch() {
  pthread_setname_np(pthread_self(), "cheri-jni-watch");
  auto event = child_.await_event();
  for (; std::holds_alternative<std::uint32_t>(event); event = child_.await_event()) {
    answer_bell(std::get<std::uint32_t>(event));
  }
  log_notices();
  const Fault death = explain_death(std::get<cheri_jni_news>(event), *window_, loans_, limits_);
  const Ending ending = end(death, false);
  // While it lived, the process could undo a wake-up.
  switchboard_->interrupt_all();
  lineage_->finish_dying(window_->layout(), read_once(window_->shared().heap_used));
  if (ending == Ending::kUnseen) {
    owner_.report(death);
  }
  {
    const std::lock_guard lock(mutex_);
    is_dead_ = true;
    died_.notify_all();
  }
  child_.dismiss_supervisor();
}

void Session::answer_bell(std::uint32_t hostile_word) {
  if (has_ended()) {
    return;
  }
  if (hostile_word == CHERI_JNI_BELL_DYING) {
    child_.command(CHERI_JNI_KILL_SOON);
    return;
  }
  if (hostile_word == CHERI_JNI_BELL_NOTICE) {
    log_notices();
    return;
  }
  try {
    // Each number has one thread at a time, which bounds how many the sandbox can make the JVM start.
    Channel& channel = switchboard_->accept(hostile_word);
    try {
      std::thread([session = shared_from_this(), &channel] {
        pthread_setname_np(pthread_self(), "cheri-jni-guest");
        serve_library_thread(*session, channel);
      }).detach();
    } catch (const std::system_error&) {
      switchboard_->release(channel, CHERI_JNI_REFUSED);
    }
  } catch (const Fault& fault) {
    if (end(fault, false) == Ending::kUnseen) {
      owner_.report(fault);
    }
  }
}

}  // namespace cheri_jni::process
