// A started instance: its process, all that the JVM keeps for it, and how it ends.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <thread>

#include "libcheri-jni/binary/loans/loans.h"
#include "libcheri-jni/binary/loans/paged_loans.h"
#include "libcheri-jni/binary/loans/shadow_copies.h"
#include "libcheri-jni/binary/process/approval_queue.h"
#include "libcheri-jni/binary/process/child_process.h"
#include "libcheri-jni/binary/process/library_file.h"
#include "libcheri-jni/binary/process/owner_link.h"
#include "libcheri-jni/binary/region/address_allocator.h"

namespace cheri_jni::binary::process {

// What a class's instances are made from.
struct ProcessFactory {
  ProcessFactory(const std::string& path, const std::string& server_program, Authority& authority);

  const std::string name;  // The sandbox's.
  const Limits limits;
  const std::unique_ptr<Confinement> confinement;
  const std::shared_ptr<ForkServer> server;  // It starts up while the library is read.
  const LibraryFile library;
};

// A thread of its own watches the process until it is dead, and starts one more for each of the library's threads that
// calls the JVM. Those threads share the session, as it can outlive its instance by a moment. Thread-safe.
class Session : public std::enable_shared_from_this<Session> {
 public:
  // Throws SetupError.
  static std::shared_ptr<Session> start(const std::shared_ptr<ProcessFactory>& factory, Owner& owner,
                                        std::shared_ptr<AddressAllocator> addresses);
  Session(ProcessFactory& factory, Owner& owner, std::shared_ptr<AddressAllocator> addresses);
  ~Session();

  // In place of destroying it. Waits for the process to die, and no longer uses the owner.
  void shut_down();

  enum class Ending : std::uint8_t { kTooLate, kSeenByCall, kUnseen };

  // With `wants_traces`, the process lives up to half a second longer, but is no longer served.
  Ending end(const Fault& cause, bool wants_traces);
  [[nodiscard]] bool has_ended() const { return has_ended_; }
  void throw_if_ended() const {
    if (has_ended_) [[unlikely]] {
      throw_cause();
    }
  }

  // Once it has ended: where the sandbox's thread for this channel was, if the process was asked and has said.
  std::vector<NativeFrame> await_frames(Channel& channel);

  // Logs those that the sandbox has given. The watcher does too, but may not get to it before the JVM exits.
  void log_notices() const;

  [[nodiscard]] std::uint64_t bytes_in_use() const { return child_.bytes_in_use(); }
  [[nodiscard]] const std::shared_ptr<SharedRegion>& region() const { return region_; }
  [[nodiscard]] Loans& loans() { return loans_; }
  [[nodiscard]] ShadowCopies& shadow_copies() { return copies_; }
  [[nodiscard]] PagedLoans& paged_loans() { return paged_loans_; }
  [[nodiscard]] ChannelPool& channel_pool() { return *channel_pool_; }
  [[nodiscard]] ApprovalQueue& approvals() { return approvals_; }
  [[nodiscard]] Owner& owner() { return owner_; }
  [[nodiscard]] AddressAllocator& addresses() { return *addresses_; }

  // A call counts itself before it first looks at `has_ended`, and looks again after it has stopped counting. So an
  // ending is thrown by a call, or else is kUnseen.
  std::atomic<unsigned> calls = 0;

 private:
  void throw_cause() const;
  void watch();
  void handle_event(std::uint32_t hostile_word);
  bool await_death(std::chrono::seconds patience);

  const std::string name_;
  const Limits limits_;
  const std::shared_ptr<AddressAllocator> addresses_;
  OwnerLink owner_;
  const std::shared_ptr<SharedRegion> region_;
  Loans loans_;
  ShadowCopies copies_;
  PagedLoans paged_loans_;
  const std::shared_ptr<ChannelPool> channel_pool_;
  ApprovalQueue approvals_;
  Child child_;
  std::thread watcher_;

  std::mutex mutex_;
  std::condition_variable died_;
  std::optional<Fault> cause_;  // Set once, before `has_ended_`.
  std::atomic<bool> has_ended_ = false;
  bool is_tracing_ = false;
  bool is_dead_ = false;
};

}  // namespace cheri_jni::binary::process
