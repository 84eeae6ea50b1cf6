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

struct Copy {
  Copy(Lender lent_by, Type type) : lender(lent_by), element(type) {}

  SharedMemory memory{};
  const Lender lender;
  const Type element;
  std::atomic<bool> has_ended = false;
  bool is_idle = false;  // Not lent again since a scan listed it. Guarded by its shard's lock.

  // For kCritical.
  GlobalReference array;
  std::unique_ptr<std::byte[]> original;  // What the copy held when it last agreed with the array.
  std::shared_ptr<PagedArray> paged;      // In place of that, if the copy is made on demand.
};

// Thread-safe. Each thread adds to a shard of its own, and looks there first.
class Copies {
 public:
  Copies(Instance& instance, Quota& quota) : instance_(instance), quota_(quota) {}

  [[nodiscard]] std::uint64_t size() const;

  // Ends the loan if it throws.
  void add(const std::shared_ptr<Copy>& copy, std::uint64_t thread, std::uint64_t epoch);
  [[nodiscard]] std::shared_ptr<Copy> find(Word pointer, std::uint64_t thread);

  // For a copy that `thread` added. Says whether it is still on loan, and keeps a scan in progress from ending it.
  bool lend_again(Copy& copy, std::uint64_t thread);

  // Says whether it ended the loan. Throws as Instance::end_loan does.
  bool end(Word pointer, std::uint64_t thread, bool idle_only = false);

  // With `idle_only`, leaves out those that a thread is using, or has yet to receive.
  void list(std::vector<Word>& pointers, bool idle_only);

 private:
  struct alignas(64) Shard {
    std::mutex mutex;
    std::unordered_map<Word, Quota::Counted<std::shared_ptr<Copy>>> copies;
    std::atomic<std::uint64_t> size = 0;
  };

  Instance& instance_;
  Quota& quota_;
  std::array<Shard, 8> shards_;
};

}  // namespace cheri_jni::boundary
