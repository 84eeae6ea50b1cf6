// Arrays and strings that one JNI context has borrowed as copies. Only a critical section holds on to its array. As in
// plain JNI, any other copy goes back to the array that is named at its release.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "jvm/boundary/classes/descriptor.h"
#include "jvm/boundary/handles/quota.h"
#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/compartment.h"

namespace cheri_jni::boundary {

// Which function lent something, and so which one takes it back.
enum class Lender : std::uint8_t { kElements, kCritical, kStringChars, kStringUtf, kStringCritical };

class PagedArray;

// Host memory that only grows, and is never cleared.
class Scratch {
 public:
  [[nodiscard]] std::byte* data() const { return start_; }

  // Gives as much as `like` has, at the same place in a cache line. The two are then quicker to copy and compare.
  std::byte* reserve(SharedBytes like) {
    constexpr std::size_t kLine = 64;
    if (like.size() > size_) {
      bytes_ = std::make_unique_for_overwrite<std::byte[]>(like.size() + kLine);
      size_ = like.size();
    }
    const Word distance = reinterpret_cast<Word>(like.unchecked().data()) - reinterpret_cast<Word>(bytes_.get());
    return start_ = bytes_.get() + distance % kLine;
  }

 private:
  std::unique_ptr<std::byte[]> bytes_;
  std::size_t size_ = 0;
  std::byte* start_ = nullptr;
};

struct Copy {
  // Values of `state`. Any other is the pointer that the copy is on loan under.
  static constexpr Word kSpare = 0;  // Not yet lent, or waiting for its thread to lend it again.
  static constexpr Word kAbandoned = 1;
  static constexpr Word kEnded = 2;

  [[nodiscard]] bool is_on_loan() const { return state > kEnded; }

  // Only one thread succeeds.
  [[nodiscard]] bool change_state(Word from, Word to) { return state.compare_exchange_strong(from, to); }

  // The rest is set before the loan begins, and changes only while no other thread has the copy: see SpareCopies.
  std::atomic<Word> state = kSpare;
  SharedMemory memory{};
  Lender lender{};
  Type element{};
  bool is_reusable = false;
  bool is_idle = false;  // Not lent again since a scan listed it. Guarded by its shard's lock.

  // For kCritical. The reference is made only once the section outlives the local one that it was opened with.
  GlobalReference array;
  std::atomic<bool> has_array = false;
  Scratch original;                   // What the copy held when it last agreed with the array.
  std::shared_ptr<PagedArray> paged;  // In place of that, if the copy is made on demand.
};

// Thread-safe. Each thread adds to a shard of its own, and looks there first.
class Copies {
 public:
  Copies(Instance& instance, Quota& quota) : instance_(instance), quota_(quota) {}

  [[nodiscard]] std::uint64_t size() const;

  // Ends the loan if it throws.
  void add(const std::shared_ptr<Copy>& copy, std::uint64_t thread, std::uint64_t epoch);
  [[nodiscard]] std::shared_ptr<Copy> find(Word pointer, std::uint64_t thread);

  // In place of `add`, if the sandbox can afford to keep the copy between loans. Says whether it can.
  bool add_reusable(const std::shared_ptr<Copy>& copy, std::uint64_t epoch);

  // For a spare copy that its thread will not use again. Its table need not exist any more.
  static void abandon(Copy& copy);

  // Ends those that are on loan, and the spare ones. An overrun that is found only now ends the instance.
  void end_reusable();

  // For a copy that `thread` added. Says whether it is still on loan, and keeps a scan in progress from ending it.
  bool lend_again(Copy& copy, std::uint64_t thread);

  // These say whether they ended the loan, and throw as Instance::end_loan does. The second is for what `list` gives.
  bool end(Copy& copy, std::uint64_t thread);
  bool end(Word pointer, std::uint64_t thread, bool idle_only = false);

  // Leaves out the reusable ones. With `idle_only`, also those that a thread is using, or has yet to receive.
  void list(std::vector<Word>& pointers, bool idle_only);

 private:
  struct alignas(64) Shard {
    std::mutex mutex;
    std::unordered_map<Word, Quota::Counted<std::shared_ptr<Copy>>> copies;
    std::atomic<std::uint64_t> size = 0;
  };

  struct Reusable {
    Quota::Place place;
    std::shared_ptr<Copy> copy;
    Word first_pointer;  // By which the instance knows it.
  };

  // Takes those out of the table for which `ends` has changed the state.
  template <typename Predicate>
  std::vector<Reusable> take_reusable(const Predicate& ends);

  static inline std::atomic<std::uint64_t> abandonments_ = 0;  // In all tables.

  Instance& instance_;
  Quota& quota_;
  std::array<Shard, 8> shards_;

  mutable std::mutex reusable_mutex_;
  std::vector<Reusable> reusable_;
  std::atomic<std::uint64_t> abandonments_seen_ = 0;
};

}  // namespace cheri_jni::boundary
