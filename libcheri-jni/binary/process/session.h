// A started instance: its process, all that the JVM keeps for it, and how it ends.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <thread>

#include "libcheri-jni/binary/loans/borrowed_buffers.h"
#include "libcheri-jni/binary/loans/loans.h"
#include "libcheri-jni/binary/loans/paged_loans.h"
#include "libcheri-jni/binary/process/approval_queue.h"
#include "libcheri-jni/binary/process/child_process.h"
#include "libcheri-jni/binary/process/file_service.h"
#include "libcheri-jni/binary/process/owner_link.h"
#include "libcheri-jni/binary/region/address_allocator.h"

namespace cheri_jni::binary::process {

class Session;

struct SessionSetup {
  std::string name;  // The sandbox's.
  Limits limits;
  std::shared_ptr<AddressAllocator> addresses;
  std::function<std::unique_ptr<ChildProcess>(SharedRegion&, Descriptor files, Approver&)> start_process;
  void (*serve_library_thread)(Session&, Channel&);  // On a new thread, for each that the library starts.
};

// A thread of its own watches the process until it is dead, and starts one more for each of the library's threads that
// calls the JVM. Those threads share the session, as it can outlive its instance by a moment. Thread-safe.
class Session final : public RunningInstance, public std::enable_shared_from_this<Session> {
 public:
  // Throws SetupError.
  static std::shared_ptr<Session> start(const SessionSetup& setup, Owner& owner);
  Session(const SessionSetup& setup, Owner& owner);
  ~Session() override;

  // In place of destroying it. Waits for the process to die, and no longer uses the owner.
  void shut_down();

  enum class Ending : std::uint8_t { kTooLate, kSeenByCall, kUnseen };

  // To give its traces, or to write out what it has printed, the process may live up to half a second longer. Its
  // channels are no longer served meanwhile.
  Ending end(const Fault& cause, bool wants_traces);
  [[nodiscard]] bool has_ended() const { return has_ended_; }
  void throw_if_ended() const {
    if (has_ended_) [[unlikely]] {
      throw_cause();
    }
  }

  // Once it has ended: where the sandbox's thread for this channel was, if the process was asked and has said.
  std::vector<NativeFrame> await_frames(Channel& channel);

  void end_loan(Word pointer);  // As in Instance.

  void with_guest(const std::function<void(Guest&)>& action) override;
  Range expose_heap() override;
  bool deactivate(Range pages, bool is_forced) override;
  void fail(const Fault& cause) override;

  // Logs those that the sandbox has given. The watcher does too, but may not get to it before the JVM exits.
  void log_notices() const;

  [[nodiscard]] Usage usage() const {
    return {.memory = child_->bytes_in_use(), .processor_nanoseconds = child_->processor_nanoseconds()};
  }

  // So that getpid needs the supervisor only then.
  void tell_whether_application_asks(bool asks) {
    if (const auto told = region_->header(&cheri_jni_shared::application_asks); told.load() != (asks ? 1U : 0U)) {
      told.store(asks ? 1U : 0U);
    }
  }

  [[nodiscard]] std::uint64_t bytes_in_use() const { return child_->bytes_in_use(); }
  [[nodiscard]] const std::shared_ptr<SharedRegion>& region() const { return region_; }
  [[nodiscard]] Loans& loans() { return loans_; }
  [[nodiscard]] BorrowedBuffers& buffers() { return *buffers_; }
  [[nodiscard]] PagedLoans& paged_loans() { return paged_loans_; }
  [[nodiscard]] ChannelPool& channels() { return *channels_; }
  [[nodiscard]] ApprovalQueue& approvals() { return approvals_; }
  [[nodiscard]] Owner& owner() { return owner_; }
  [[nodiscard]] AddressAllocator& addresses() { return *addresses_; }

  // A call counts itself before it first looks at `has_ended`, and looks again after it has stopped counting. So an
  // ending is thrown by a call, or else is kUnseen.
  std::atomic<unsigned> calls = 0;

 private:
  void throw_cause() const;
  void watch();
  void handle_event(ChildProcess::Event event);
  bool await_death(std::chrono::seconds patience);

  const std::string name_;
  const Limits limits_;
  const std::shared_ptr<AddressAllocator> addresses_;
  void (*const serve_library_thread_)(Session&, Channel&);
  OwnerLink owner_;
  const std::shared_ptr<SharedRegion> region_;
  Loans loans_;
  const std::shared_ptr<BorrowedBuffers> buffers_;
  FileService files_;
  PagedLoans paged_loans_;
  const std::shared_ptr<ChannelPool> channels_;
  ApprovalQueue approvals_;
  const std::unique_ptr<ChildProcess> child_;
  std::thread watcher_;

  std::mutex mutex_;
  std::condition_variable died_;
  std::optional<Fault> cause_;  // Set once, before `has_ended_`.
  std::atomic<bool> has_ended_ = false;
  bool is_tracing_ = false;
  bool is_dead_ = false;
};

}  // namespace cheri_jni::binary::process
