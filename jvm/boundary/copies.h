// Arrays and strings that one realm has borrowed as copies. A copy holds nothing of Java's: as in plain JNI, it goes
// back to the array that is named at its release.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "jvm/boundary/descriptor.h"
#include "jvm/boundary/quota.h"
#include "libcheri-jni/compartment.h"

namespace cheri_jni::boundary {

// Which function lent something, and so which one takes it back.
enum class Lender : std::uint8_t { kElements, kCritical, kStringChars, kStringUtf, kStringCritical };

class PagedArray;

struct Copy {
  SharedMemory memory;
  Lender lender;
  Type element;
  std::unique_ptr<std::byte[]> original;        // For kCritical: what the copy held when it last agreed with the array.
  std::shared_ptr<PagedArray> paged = nullptr;  // In place of that, if the copy is made on demand.
  bool discards_on_abort = true;
  std::uint64_t call = 0;  // As in CallExtras.
};

// Thread-safe. Each thread adds to a shard of its own, and looks there first.
class Copies {
 public:
  Copies(Instance& instance, Quota& quota) : instance_(instance), quota_(quota) {}

  [[nodiscard]] std::uint64_t size() const;

  // Ends the loan if it throws.
  void add(const std::shared_ptr<Copy>& copy, std::uint64_t thread, std::uint64_t epoch);
  [[nodiscard]] std::shared_ptr<Copy> find(Word pointer, std::uint64_t thread);

  // Says whether the copy was still on loan. Throws as Instance::end_loan does.
  bool end(Word pointer, std::uint64_t thread);

  // With `idle_only`, leaves out those that a thread is using, or has yet to receive.
  void list(std::vector<Word>& pointers, bool idle_only);

 private:
  struct alignas(64) Shard {
    std::mutex mutex;
    std::unordered_map<Word, std::shared_ptr<Copy>> copies;
    std::atomic<std::uint64_t> size = 0;
  };

  Instance& instance_;
  Quota& quota_;
  std::array<Shard, 8> shards_;
};

}  // namespace cheri_jni::boundary
