// Direct buffers over a sandbox's own memory, from NewDirectByteBuffer.
//
// Each has a token as its attachment, which the JDK passes on to every slice and view. So the token is collected
// exactly when Java can no longer reach the memory, and until then the memory stays mapped, whatever becomes of the
// sandbox. The token also turns the buffer's address back into the sandbox's pointer.
#pragma once

#include <jni.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "jvm/boundary/classes/java_class.h"
#include "jvm/jdk/direct_buffer.h"
#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/compartment.h"
#include "libcheri-jni/support/once.h"

namespace cheri_jni::boundary {

// One JNI context's. It outlives the JNI context for as long as Java holds a buffer. Thread-safe.
class Exports : public std::enable_shared_from_this<Exports> {
 public:
  explicit Exports(std::uint64_t limit);

  // Gives a local reference. If `memory` is empty, its pointer may be any word. Runs Java code.
  //
  // Memory that `is_lasting` stays the instance's for all its life. The first such gets a token that is kept alive for
  // as long, and that `wrap` then uses with no lock.
  LocalReference wrap(JNIEnv* env, const SharedMemory& memory, bool is_lasting);

  // All that `wrap` has given are instances of it.
  static const JavaClass* buffer_class() { return buffer_class_; }

  // For Guest::share_more.
  [[nodiscard]] const void* kept_memory() const {
    const Lasting* lasting = lasting_;
    return lasting != nullptr ? lasting->keep_alive.get() : nullptr;
  }

  struct Source {
    std::uint64_t identity;  // Of the Exports that made it.
    Word pointer;
  };
  static std::optional<Source> source_of(JNIEnv* env, const jdk::DirectBuffer& buffer);

  // With no call in progress. The instance is going, or being recycled, and its next life must not take these buffers
  // for its own. What they keep mapped then counts against no limit, so once there is much of it, the next export first
  // has Java collect its garbage.
  void abandon(const Instance& instance);

  [[nodiscard]] std::uint64_t identity() const { return identity_; }
  [[nodiscard]] std::uint64_t size() const { return size_.load(std::memory_order_relaxed); }

  // These let go of the memory that Java no longer reaches.
  void collect(JNIEnv* env);
  static void collect_all(JNIEnv* env);

 private:
  struct Export {
    GlobalReference token;  // Weak.
    std::uint64_t identity;
    Word displacement;
    std::shared_ptr<void> keep_alive;
    std::uint64_t abandoned_bytes = 0;  // Its share of a dead instance's memory.
  };

  struct Lasting {
    GlobalReference token;
    Word displacement;
    std::shared_ptr<void> keep_alive;
  };

  // Threads that export different blocks seldom meet in one.
  struct alignas(64) Shard {
    std::mutex mutex;
    std::vector<Export> exports;  // In order of age.
  };

  Shard& shard_for(const void* memory);
  void collect(JNIEnv* env, Shard& shard);
  void note_export(JNIEnv* env, std::size_t size);
  LocalReference token_for(JNIEnv* env, Word displacement, std::shared_ptr<void> keep_alive);
  void make_room(JNIEnv* env);

  static inline std::atomic<const JavaClass*> buffer_class_ = nullptr;

  std::atomic<const Lasting*> lasting_ = nullptr;  // Owned until `abandon`.
  std::atomic<std::uint64_t> identity_;
  const std::uint64_t limit_;
  std::atomic<std::uint64_t> size_ = 0;
  std::atomic<std::uint64_t> size_after_collecting_ = 0;
  std::atomic<std::uint64_t> largest_ = 0;  // In bytes, since the last abandonment.
  Once is_listed_;

  std::array<Shard, 8> shards_;
};

}  // namespace cheri_jni::boundary
