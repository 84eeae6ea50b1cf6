// Gives one instance the bytes of the direct buffers that it has been lent.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "libcheri-jni/binary/loans/loans.h"
#include "libcheri-jni/binary/loans/shadow_chunk.h"

namespace cheri_jni::binary {

// A loan's pages are inaccessible until the guest touches them, and has them activated.
//
// If all of a ShareableMemory is lent, the guest then maps that very memory, and nothing more is needed. Anything else
// shares its pages with bytes that are not lent, so the guest gets a shadow copy, a chunk at a time. Changes are
// carried across whenever the turn passes between Java and the library, and by a thread while it does not. Libraries
// keep a buffer's address for as long as they like, so a chunk is deactivated once carrying it has cost about as much
// as activating it.
//
// A sandbox that lies about any of this sees old bytes, or loses its writes. Thread-safe, and never waits for the
// sandbox with its lock held. Throws Fault.
class BorrowedBuffers final : public LoanTable::Observer {
 public:
  // `instance` is used until `close` returns.
  static std::shared_ptr<BorrowedBuffers> create(std::shared_ptr<SharedRegion> region, RunningInstance& instance,
                                                 std::uint64_t memory_limit);
  BorrowedBuffers(std::shared_ptr<SharedRegion> region, RunningInstance& instance, std::uint64_t memory_limit);
  ~BorrowedBuffers() override { close(); }

  [[nodiscard]] RunningInstance& instance() const { return instance_; }

  // Buffers are lent by an entry for this holder in the region's table.
  [[nodiscard]] LastingRegion& lasting() const { return *region_->lasting(); }
  [[nodiscard]] LoanTable::Holder holder() const { return holder_; }
  [[nodiscard]] Range heap() const { return region_->heap(); }

  // The guest is being given this address, so look for an overrun of it during the next calls.
  void expect_use(Word address);

  // Ends the instance's own loans. It ends the instance if that cannot be shown to have let go of one.
  void revoke();

  // Once the guest is dead. Waits for the thread.
  void close();

  // As CHERI_JNI_ACTIVATE and CHERI_JNI_OPEN_LOAN.
  ActivePages activate(GuestPointer pointer, GuestInteger<Word> wanted, GuestInteger<Word> flags);
  Descriptor open_in_place(GuestPointer pointer);

  // Whether the next two have anything to do.
  [[nodiscard]] bool has_any() const { return has_any_.load(std::memory_order_acquire); }
  [[nodiscard]] const std::atomic<bool>& has_any_flag() const { return has_any_; }

  // Before the turn passes to the library's code, and after it has come back.
  void sync_to_guest();
  void sync_to_host() {
    if (has_any()) {
      const std::lock_guard lock(mutex_);
      carry_to_host();
    }
  }

  void on_lent(Range range) override;
  void on_ended(const LoanWindow& window) override;

 private:
  struct Active {
    Active(Range pages, SharedBytes copy) : chunk(pages, copy) {}
    ShadowChunk chunk;
    bool is_writable = false;    // The guest has been told so.
    std::int64_t allowance = 0;  // How many bytes to carry before it is deactivated.
    std::int64_t credit = 0;     // What is left of that.
    std::uint64_t round = 0;     // The `deactivate` that has chosen it, unless it was activated since.
  };

  // What is remembered of a chunk for a while after it was deactivated.
  struct History {
    std::int64_t allowance;
    std::uint64_t deactivated_at;  // By `crossings_`.
  };

  struct InPlace {
    std::shared_ptr<const LoanWindow> window;
    std::optional<bool> writable;  // As the guest has it. Nothing once the window has had a shadow copy.
    bool was_offered = false;      // The guest may have the file, whatever it has now.
  };

  std::optional<ActivePages> activate_in_place(const std::shared_ptr<const LoanWindow>& window, bool is_refused);
  Active& activate_chunk(Range pages, const RangeMap<Lent>& lent);
  void carry_to_guest(std::int64_t least_cost);
  void carry_to_host();
  void carry_to_host(Active& active);
  void deactivate();
  void finish_deactivating(Range pages, std::uint64_t round, bool is_protected);
  std::map<Word, Active>::iterator drop(std::map<Word, Active>::iterator active);
  void refresh_after_ending(Range range);
  void note_state();
  void poll();

  const std::shared_ptr<SharedRegion> region_;
  LoanTable& table_;
  LoanTable::Holder holder_ = 0;
  RunningInstance& instance_;
  const std::uint64_t memory_limit_;

  std::mutex mutex_;
  std::map<Word, Active> active_;  // By where they end.
  std::map<Word, History> histories_;
  std::deque<Range> resident_;        // Inactive chunks that still have their pages, oldest first.
  std::map<Word, InPlace> in_place_;  // By address: the windows of ShareableMemory that the guest has touched.
  std::deque<Word> suspects_;         // Those that were last in use.
  std::uint64_t suspected_until_ = 0;
  std::vector<Range> ended_;  // Pages that the guest has yet to protect.
  std::uint64_t bytes_active_ = 0;
  std::uint64_t bytes_resident_ = 0;
  std::uint64_t crossings_ = 0;
  std::uint64_t rounds_ = 0;
  bool any_out_of_credit_ = false;
  bool is_closed_ = false;
  std::atomic<bool> has_any_ = false;
  std::condition_variable has_work_;
  std::thread poller_;
};

}  // namespace cheri_jni::binary
