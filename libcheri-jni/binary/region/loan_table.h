// Which bytes of the JVM's direct memory a sandbox has been lent, and at which addresses.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "libcheri-jni/abi/process_memory.h"
#include "libcheri-jni/binary/region/range_map.h"
#include "libcheri-jni/binary/region/shareable_memory.h"
#include "libcheri-jni/fault.h"
#include "libcheri-jni/guest.h"

namespace cheri_jni::binary {

// The block of the JVM's memory that a buffer is a part of.
struct Allocation {
  std::span<std::byte> bytes;
  bool is_tracked;  // The table is told before it is freed. Otherwise it may be unmapped at any moment.
  std::shared_ptr<void> keep_alive;
  std::shared_ptr<ShareableMemory> shareable;  // Null unless the block is one.
};

// The addresses that stand for one allocation. All its slices lie in them as they do in the allocation, so slices that
// overlap are one memory.
struct LoanWindow {
  Allocation allocation;
  Word address;
  Range pages;     // Those that it touches.
  bool is_packed;  // It is small, and shares its page with other windows of the same sandbox.
  const char* element_name;
  std::uint8_t element_size;

  [[nodiscard]] Range range() const { return {address, address + allocation.bytes.size()}; }
  [[nodiscard]] std::span<std::byte> original(Range part) const {
    return allocation.bytes.subspan(part.begin - address, part.size());
  }
};

// What a lent byte belongs to.
struct Lent {
  std::shared_ptr<const LoanWindow> window;
  bool writable;

  bool operator==(const Lent&) const = default;
};

// Lending only makes an entry here, so it takes the same time for any size, and needs no running instance. An address
// is given again only after very many others, so that a late use faults. Thread-safe.
class LoanTable {
 public:
  // An instance may use what was lent to it, and what was lent to the Java half.
  using Holder = std::uint64_t;
  static constexpr Holder kJavaHalf = 0;

  // Told on the thread that made the change, with no lock held.
  class Observer {
   public:
    virtual ~Observer() = default;
    virtual void on_lent(Range range) = 0;
    virtual void on_ended(const LoanWindow& window) = 0;
  };

  // `before_high_address` is called before an address in the high part is given out.
  LoanTable(Word origin, std::function<void()> before_high_address);

  Holder add_holder(std::weak_ptr<Observer> observer);
  [[nodiscard]] Holder newest_holder() const { return last_holder_; }

  // From now on addresses come from the high part, and come round after about so many.
  void prefer_high_addresses(Word count);

  // The addresses that have been given since they last came round.
  [[nodiscard]] Range recent_addresses();

  // Lends `terms.size` bytes from `begin`, which lie within the allocation. Gives their address, or nothing if the
  // holder has `most` separate loans, or no addresses are left. The first loan of an allocation decides which
  // `keep_alive` is kept.
  std::optional<Word> lend(Holder holder, const Allocation& allocation, std::byte* begin, const LoanTerms& terms,
                           std::size_t most);

  // An address for any empty buffer. Nothing is ever lent there.
  [[nodiscard]] Word empty_loan() const { return low_.range.end; }

  // Their address, if they are of a tracked allocation and have been lent on those terms already.
  std::optional<Word> find(Holder holder, std::byte* begin, const LoanTerms& terms);

  // Ends all loans of one tracked allocation.
  void end(std::byte* allocation);

  // Nothing tells the table when the others are freed, so their owner looks them over from time to time.
  std::vector<std::shared_ptr<const LoanWindow>> list_untracked();
  void end(const std::shared_ptr<const LoanWindow>& window);
  [[nodiscard]] std::size_t count_untracked();

  // Tells no observer.
  void end_all_of(Holder holder);

  // What the holder may use in a range.
  RangeMap<Lent> lent_to(Holder holder, Range range);

  // The window that has this address, or whose guard does. Null if there is none.
  std::shared_ptr<const LoanWindow> window_at(Word address);

  // Why the holder may not make this access.
  Fault explain(Holder holder, Word address, bool is_write);

 private:
  struct Area {
    Range range;
    Word next;
    Word turning_point;  // The search for addresses starts again from here.
  };
  using Window = std::shared_ptr<const LoanWindow>;

  [[nodiscard]] Window window_of(const Allocation& allocation) const;
  Window add_window(const Allocation& allocation, const LoanTerms& terms);
  Window place(Area& area, const Allocation& allocation, const LoanTerms& terms);
  void remove_window(const Window& window);
  void tell(const std::function<void(Observer&)>& news);

  const std::function<void()> before_high_address_;
  std::mutex mutex_;
  Area low_;
  Area high_;
  bool prefers_high_ = false;
  RangeMap<Window> windows_;                     // With the unused addresses around each.
  std::map<std::byte*, Window> tracked_;         // By where the allocation starts.
  std::multimap<std::byte*, Window> untracked_;  // The same. These may overlap.
  std::map<Holder, RangeMap<bool>> grants_;      // The value says whether the range is writable.
  std::atomic<Holder> last_holder_ = kJavaHalf;
  std::vector<std::weak_ptr<Observer>> observers_;
};

// As "write at offset 84 of int[18] (72 bytes)".
Fault describe_access(Reason reason, std::int64_t offset, const LoanTerms& terms, bool is_write);

}  // namespace cheri_jni::binary
