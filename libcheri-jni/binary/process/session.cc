#include "libcheri-jni/binary/process/session.h"

#include <pthread.h>

#include "libcheri-jni/binary/process/calls.h"
#include "libcheri-jni/binary/process/crash_report.h"
#include "libcheri-jni/binary/process/notices.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary::process {

ProcessFactory::ProcessFactory(const std::string& path, const std::string& server_program, Authority& authority)
    : name(authority.policy().name),
      limits(authority.policy().limits),
      confinement(Confinement::create(authority)),
      server(ForkServer::share(server_program, authority, *confinement)),
      library(path) {
  confinement->add_library(library.path(), library.descriptor());
}

Session::Session(ProcessFactory& factory, Owner& owner, std::shared_ptr<AddressAllocator> addresses)
    : name_(factory.name),
      limits_(factory.limits),
      addresses_(std::move(addresses)),
      owner_(owner),
      region_(std::make_shared<SharedRegion>(addresses_->place_heap(limits_))),
      loans_(region_, limits_.memory),
      copies_(limits_.memory),
      channel_pool_(std::make_shared<ChannelPool>(region_)),
      approvals_(owner_, *channel_pool_),
      child_(*factory.server, *factory.confinement, approvals_,
             {region_->layout(), limits_.memory, factory.confinement->plan()}, region_->take_file(),
             factory.library.descriptor()) {}

Session::~Session() { channel_pool_->disconnect(); }

std::shared_ptr<Session> Session::start(const std::shared_ptr<ProcessFactory>& factory, Owner& owner,
                                        std::shared_ptr<AddressAllocator> addresses) {
  auto session = std::make_shared<Session>(*factory, owner, std::move(addresses));
  try {
    // The supervisor needs the factory until the watcher has dismissed it.
    session->watcher_ = std::thread([session, factory] { session->watch(); });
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
    addresses_->begin_dying(cause);
    has_ended_ = true;
  }
  const Ending ending = calls == 0 ? Ending::kUnseen : Ending::kSeenByCall;
  child_.command(wants_traces ? CHERI_JNI_TRACE_AND_KILL : CHERI_JNI_KILL);
  approvals_.close();
  channel_pool_->interrupt_all();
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

void Session::log_notices() const { process::log_notices(name_, read_once(region_->shared().notices)); }

void Session::watch() {
  pthread_setname_np(pthread_self(), "cheri-jni-watch");
  auto event = child_.await_event();
  for (; std::holds_alternative<std::uint32_t>(event); event = child_.await_event()) {
    handle_event(std::get<std::uint32_t>(event));
  }
  log_notices();
  const Fault death = explain_death(std::get<cheri_jni_status>(event), *region_, loans_, limits_);
  const Ending ending = end(death, false);
  // While it lived, the process could undo a wake-up.
  channel_pool_->interrupt_all();
  addresses_->finish_dying(region_->layout(), read_once(region_->shared().heap_used));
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

void Session::handle_event(std::uint32_t hostile_word) {
  if (has_ended()) {
    return;
  }
  if (hostile_word == CHERI_JNI_EVENT_DYING) {
    child_.command(CHERI_JNI_KILL_SOON);
    return;
  }
  if (hostile_word == CHERI_JNI_EVENT_NOTICE) {
    log_notices();
    return;
  }
  try {
    // Each number has one thread at a time, which bounds how many the sandbox can make the JVM start.
    Channel& channel = channel_pool_->accept(hostile_word);
    try {
      std::thread([session = shared_from_this(), &channel] {
        pthread_setname_np(pthread_self(), "cheri-jni-guest");
        serve_library_thread(*session, channel);
      }).detach();
    } catch (const std::system_error&) {
      channel_pool_->release(channel, CHERI_JNI_REFUSED);
    }
  } catch (const Fault& fault) {
    if (end(fault, false) == Ending::kUnseen) {
      owner_.report(fault);
    }
  }
}

}  // namespace cheri_jni::binary::process
