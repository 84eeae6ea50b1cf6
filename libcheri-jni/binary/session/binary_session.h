// A started instance of either binary engine: its region and loans, and how it ends.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <thread>

#include "libcheri-jni/binary/loans/borrowed_buffers.h"
#include "libcheri-jni/binary/loans/loans.h"
#include "libcheri-jni/binary/loans/paged_loans.h"
#include "libcheri-jni/binary/region/address_allocator.h"
#include "libcheri-jni/binary/session/messages.h"
#include "libcheri-jni/binary/session/owner_link.h"

namespace cheri_jni::binary {

class BinaryGuest;

struct SessionSetup {
  std::string name;  // The sandbox's.
  Limits limits;
  std::shared_ptr<AddressAllocator> addresses;
};

// A thread of its own, the watcher, follows the guest until it is dead. That and the threads that serve the library's
// share the session, as it can outlive its instance by a moment. Thread-safe.
class BinarySession : public RunningInstance, public std::enable_shared_from_this<BinarySession> {
 public:
  // Once, before all else. Throws SetupError.
  void start_watching();

  // In place of destroying it. Waits for the guest to die, and no longer uses the owner.
  void shut_down();

  // These may be nested, throw Fault, and end the session when they do, unless the fault says otherwise.
  void load_library(const std::string& path, Host& host);
  void finish_library(Host& host);
  Word find_symbol(std::string_view name);  // Gives 0 if there is none.
  bool pin(Word address);                   // As in Instance.
  virtual abi::Result call_function(Word function, const abi::Arguments& arguments, Host& host) = 0;

  enum class Ending : std::uint8_t { kTooLate, kSeenByCall, kUnseen };

  // To give its traces, or to write out what it has printed, the guest may live a moment longer. Its host calls are no
  // longer served meanwhile.
  Ending end(const Fault& cause, bool wants_traces);

  // The same, for a fault that this thread will throw or report. Says whether it is kUnseen.
  bool end_for(const Fault& fault, bool wants_traces);

  [[nodiscard]] bool has_ended() const { return has_ended_; }
  [[nodiscard]] const Fault& cause() const;  // Once it has ended.
  void throw_if_ended() const {
    if (has_ended_) [[unlikely]] {
      throw_cause();
    }
  }
  bool await_death(std::chrono::seconds patience);

  [[nodiscard]] virtual bool has_calls() = 0;
  [[nodiscard]] virtual Usage usage() const = 0;

  // Before the library's code runs. The second throws Fault.
  [[nodiscard]] bool needs_syncing() const { return buffers_->has_any() || has_lost_file_; }
  [[nodiscard]] const std::atomic<bool>& has_lost_file_flag() const { return has_lost_file_; }
  void sync_to_guest();

  // Serves CHERI_JNI_ACTIVATE.
  Words activate(GuestPointer address, GuestInteger<Word> size, GuestInteger<Word> flags);

  void end_loan(Word pointer);  // As in Instance.

  void with_guest(const std::function<void(Guest&)>& action) final;
  Range expose_heap() final;
  bool deactivate(Range pages, bool is_forced) final;
  void fail(const Fault& cause) final;

  // Logs those that the sandbox has given. The watcher does too, but may not get to it before the JVM exits.
  void log_notices() const;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Limits& limits() const { return limits_; }
  [[nodiscard]] const std::shared_ptr<SharedRegion>& region() const { return region_; }
  [[nodiscard]] Loans& loans() { return loans_; }
  [[nodiscard]] BorrowedBuffers& buffers() { return *buffers_; }
  [[nodiscard]] PagedLoans& paged_loans() { return paged_loans_; }
  [[nodiscard]] OwnerLink& owner() { return owner_; }

 protected:
  // `is_windowed` is as for AddressAllocator. Throws SetupError.
  BinarySession(const SessionSetup& setup, Owner& owner, bool is_windowed);

  [[nodiscard]] bool wants_traces() const { return wants_traces_; }  // Once it has ended.

  // For the watcher, once the guest is dead and its files are closed. `unseen` is a cause that nobody has been told.
  void finish_dying(const std::optional<Fault>& unseen);

 private:
  // Sends LOAD, FINISH, FIND or PIN with `text` in the buffer, which then gets what is there. The last two have no
  // `host`.
  virtual GuestInteger<Word> run_request(cheri_jni_message request, std::string& text, Host* host) = 0;

  // For requests that run no library code, from inside a call or outside any. A Fault from `action` does not end the
  // session.
  virtual void visit_guest(const std::function<void(BinaryGuest&)>& action) = 0;

  // Once, after `has_ended` has become true. Says whether any call is in progress. A call counts itself before it first
  // looks at `has_ended`, and looks again after it has stopped counting. So an ending is thrown by a call, or else is
  // kUnseen.
  virtual bool stop(bool wants_traces) = 0;

  virtual void watch() = 0;

  [[noreturn]] void throw_cause() const;

  const std::string name_;
  const Limits limits_;
  const std::shared_ptr<AddressAllocator> addresses_;
  OwnerLink owner_;
  const std::shared_ptr<SharedRegion> region_;
  const std::atomic<bool>& has_lost_file_ = region_->java_view().has_lost_file();
  Loans loans_;
  const std::shared_ptr<BorrowedBuffers> buffers_;
  PagedLoans paged_loans_;
  std::thread watcher_;

  std::mutex mutex_;
  std::condition_variable died_;
  std::optional<Fault> cause_;  // Set once, before `has_ended_`.
  bool wants_traces_ = false;   // The same.
  std::atomic<bool> has_ended_ = false;
  bool is_dead_ = false;
};

}  // namespace cheri_jni::binary
