#include "libcheri-jni/binary/session/binary_session.h"

#include <pthread.h>

#include "libcheri-jni/binary/session/binary_guest.h"
#include "libcheri-jni/binary/session/crash_report.h"
#include "libcheri-jni/binary/session/notices.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary {

BinarySession::BinarySession(const SessionSetup& setup, Owner& owner, bool is_windowed)
    : name_(setup.name),
      limits_(setup.limits),
      addresses_(setup.addresses),
      owner_(owner),
      region_(std::make_shared<SharedRegion>(addresses_->place_heap(name_, limits_, is_windowed))),
      loans_(region_, limits_.memory),
      buffers_(BorrowedBuffers::create(region_, *this, limits_.memory)) {}

void BinarySession::start_watching() {
  region_->lasting()->attach(shared_from_this(), region_->heap());
  try {
    watcher_ = std::thread([session = shared_from_this()] {
      pthread_setname_np(pthread_self(), "cheri-jni-watch");
      session->watch();
    });
  } catch (const std::system_error& error) {
    stop(false);
    throw ResourceShortage(text("cannot start a sandbox: ", error.what()));
  }
}

void BinarySession::shut_down() {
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

void BinarySession::load_library(const std::string& path, Host& host) {
  std::string why = path;
  const bool is_loaded = run_request(CHERI_JNI_LOAD, why, &host) != 0;
  log_notices();
  if (!is_loaded) {
    Fault fault(Reason::kUnavailable, printable(why));
    fault.spare_instance();
    // The host opens files for the loader, which passes its error on only as text.
    if (why.ends_with(error_text(EMFILE)) || why.ends_with(error_text(ENFILE))) {
      fault.mark_as_shortage();
    }
    throw Fault(fault);
  }
}

void BinarySession::finish_library(Host& host) {
  std::string nothing;
  run_request(CHERI_JNI_FINISH, nothing, &host);
  log_notices();
}

Word BinarySession::find_symbol(std::string_view name) {
  std::string copy(name);
  return name.size() < CHERI_JNI_BUFFER_SIZE ? run_request(CHERI_JNI_FIND, copy, nullptr).unchecked() : 0;
}

bool BinarySession::pin(Word address) {
  std::string digits = std::to_string(address);
  return run_request(CHERI_JNI_PIN, digits, nullptr).unchecked() != 0;
}

BinarySession::Ending BinarySession::end(const Fault& cause, bool wants_traces) {
  {
    const std::lock_guard lock(mutex_);
    if (cause_) {
      return Ending::kTooLate;
    }
    cause_ = cause;
    wants_traces_ = wants_traces;
    addresses_->begin_dying();
    has_ended_ = true;
  }
  region_->lasting()->detach(*this);
  return stop(wants_traces) ? Ending::kSeenByCall : Ending::kUnseen;
}

bool BinarySession::end_for(const Fault& fault, bool wants_traces) {
  return end({Reason::kTerminated, text("another call faulted: ", fault.what())}, wants_traces) == Ending::kUnseen;
}

const Fault& BinarySession::cause() const {
  return *cause_;  // NOLINT(bugprone-unchecked-optional-access): the caller has seen that it has ended.
}

void BinarySession::throw_cause() const { throw Fault(cause()); }

bool BinarySession::await_death(std::chrono::seconds patience) {
  std::unique_lock lock(mutex_);
  return died_.wait_for(lock, patience, [&] { return is_dead_; });
}

void BinarySession::finish_dying(const std::optional<Fault>& unseen) {
  const cheri_jni_layout& layout = region_->layout();
  const Word used = region_->header(&cheri_jni_shared::heap_used).load().between(0, layout.heap_size).value_or(0);
  addresses_->finish_dying(layout, region_->java_view().end(used));
  if (unseen) {
    owner_.report(*unseen);
  }
  {
    const std::lock_guard lock(mutex_);
    is_dead_ = true;
    died_.notify_all();
  }
  buffers_->close();
}

void BinarySession::sync_to_guest() {
  if (buffers_->has_any()) {
    buffers_->sync_to_guest();
  }
  if (has_lost_file_) {
    throw Fault(Reason::kBusError, "Java has read beyond the end of a file that the library has mapped");
  }
}

Words BinarySession::activate(GuestPointer address, GuestInteger<Word> size, GuestInteger<Word> flags) {
  ActivePages pages = paged_loans_.activate(address, size);
  if (pages.size == 0) {
    pages = buffers_->activate(address, size, flags);
  }
  return {pages.address, pages.size, Word{pages.writable}, pages.activation};
}

void BinarySession::end_loan(Word pointer) {
  if (cheri_jni_is_shadow(pointer)) {
    paged_loans_.remove(pointer);
  }
  loans_.end_loan(cheri_jni_heap_address(pointer));
}

void BinarySession::with_guest(const std::function<void(Guest&)>& action) {
  try {
    visit_guest(action);
  } catch (const Fault& fault) {
    if (fault.ends_instance() && !is_bad_access(fault)) {
      fail(fault);
    }
    throw;
  }
}

Range BinarySession::expose_heap() {
  Range exposed = region_->heap();
  with_guest([&](Guest& guest) { exposed.end = static_cast<BinaryGuest&>(guest).expose_heap(); });
  return exposed;
}

bool BinarySession::deactivate(Range pages, bool is_forced) {
  bool is_inactive = false;
  try {
    visit_guest([&](BinaryGuest& guest) { is_inactive = guest.deactivate(pages, is_forced); });
  } catch (const Fault& fault) {
    if (fault.ends_instance()) {
      throw;
    }
  }
  return is_inactive;
}

void BinarySession::fail(const Fault& cause) {
  if (end(cause, has_calls()) == Ending::kUnseen) {
    owner_.report(cause);
  }
}

void BinarySession::log_notices() const {
  binary::log_notices(name_, region_->header(&cheri_jni_shared::notices).load());
}

}  // namespace cheri_jni::binary
