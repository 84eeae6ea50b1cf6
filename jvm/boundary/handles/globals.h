// One JNI context's global and weak global references.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "jvm/boundary/handles/handle.h"
#include "jvm/boundary/handles/quota.h"
#include "jvm/jdk/jni_support.h"

namespace cheri_jni::boundary {

class Globals;

// Its memory stays a Global for as long as the table lives, so a thread may look at one that has just ended.
struct Global {
  std::atomic<Word> handle = 0;          // Zero once ended.
  std::atomic<std::uint32_t> users = 0;  // The table is one until the handle ends. The last deletes `reference`.
  bool was_reported = false;             // As a leak.
  std::uint64_t made_bytes = 0;          // The object's size, if the sandbox made it and this keeps it alive.
  GlobalReference reference;
  ObjectFacts facts;
  Globals* table = nullptr;
  std::optional<Quota::Place> place;  // Until the handle ends.
};

struct GlobalUnpinner {
  void operator()(Global* global) const;
};

// The JVM's reference outlives this, even if another thread deletes or revokes the handle meanwhile.
using PinnedGlobal = std::unique_ptr<Global, GlobalUnpinner>;

// Thread-safe. Finding a handle takes no lock.
class Globals {
 public:
  explicit Globals(Quota& quota) : quota_(quota) {}

  [[nodiscard]] std::uint64_t size() const { return size_.load(std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t made_bytes() const { return made_bytes_.load(std::memory_order_relaxed); }

  PinnedGlobal add(GlobalReference reference, const ObjectFacts& facts, std::uint64_t made_bytes, std::uint64_t epoch);
  [[nodiscard]] PinnedGlobal find(Word handle) const;
  bool remove(Word handle);
  bool remove(Untrusted<jobject> handle) { return remove(handle.unchecked()); }
  void remove_all();

  // For a scan: the handles that no thread is using, or has yet to receive.
  void list_idle(std::vector<Word>& handles);

  // Says whether this is the first time.
  bool report_leak(Word handle);

 private:
  friend GlobalUnpinner;
  using Slots = std::vector<std::atomic<Global*>>;

  void grow();
  Global* take_unused(Quota::Place place);

  Quota& quota_;
  std::atomic<Slots*> slots_ = nullptr;  // At most half full.
  std::atomic<std::uint64_t> size_ = 0;
  std::atomic<std::uint64_t> made_bytes_ = 0;  // Written under the lock, as is the size.

  std::mutex mutex_;
  HandleSource source_;
  std::vector<std::unique_ptr<Slots>> all_slots_;  // A reader may still be in an outgrown one.
  std::vector<std::unique_ptr<Global>> storage_;
  std::vector<Global*> unused_;
};

}  // namespace cheri_jni::boundary
