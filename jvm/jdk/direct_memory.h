// The memory under direct buffers. Java can free or unmap it while a buffer is still referenced, so the JDK's natives
// that do so are wrapped: a free ends the loans of that memory, and takes effect once no sandbox's thread
// can be in the middle of using it.
#pragma once

#include <jni.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace cheri_jni::binary {
class LastingRegion;
class ShareableMemory;
}  // namespace cheri_jni::binary

namespace cheri_jni::jdk {

class Borrower {
 public:
  virtual ~Borrower() = default;
  virtual void on_freed() noexcept = 0;
};

// One allocation or file mapping. Its memory stays mapped, and no one else's, while this object lives.
class DirectMemory {
 public:
  // Where it came from, if not from the JDK. Letting go of it frees the memory.
  struct Source {
    std::shared_ptr<binary::ShareableMemory> shareable;
    std::shared_ptr<std::byte> block;  // In this region's pool:
    std::shared_ptr<binary::LastingRegion> region;
  };

  DirectMemory(std::uintptr_t start, std::size_t size, bool is_mapping, Source source)
      : start_(start), size_(size), is_mapping_(is_mapping), source_(std::move(source)) {}
  DirectMemory(const DirectMemory&) = delete;
  ~DirectMemory();

  // Whether the JDK's allocator is wrapped. If not, no direct buffer is safe to lend.
  static bool is_tracked();

  // Gives null for memory that Java has freed, or that it did not allocate.
  static std::shared_ptr<DirectMemory> containing(std::uintptr_t start, std::size_t size);

  [[nodiscard]] std::uintptr_t start() const { return start_; }
  [[nodiscard]] std::size_t size() const { return size_; }

  [[nodiscard]] const std::shared_ptr<binary::ShareableMemory>& shareable() const { return source_.shareable; }
  [[nodiscard]] const std::shared_ptr<binary::LastingRegion>& region() const { return source_.region; }
  [[nodiscard]] bool is_from_jdk() const { return !source_.shareable && !source_.block; }

  // Refuses if Java has freed the memory.
  [[nodiscard]] bool add_borrower(const std::shared_ptr<Borrower>& borrower);

  // Tells the borrowers, and leaves the real free to the destructor.
  void free_later();

 private:
  const std::uintptr_t start_;
  const std::size_t size_;
  const bool is_mapping_;
  const Source source_;

  std::mutex mutex_;
  bool is_freed_ = false;
  std::vector<std::weak_ptr<Borrower>> borrowers_;
};

// Gives the address to bind a native method to: a wrapper if it allocates, frees, maps or unmaps direct memory.
void* wrap_if_memory_native(jmethodID method, void* address);

// From now on, direct buffers are made so that a binary sandbox can be lent their very pages.
void share_direct_buffers();

// Each allocation asks `choose` for the region whose pool it is to come from, or null. Whoever frees or reallocates it
// then needs to know nothing of that.
void set_pool_chooser(std::shared_ptr<binary::LastingRegion> (*choose)(JNIEnv* env));

// As Unsafe.allocateMemory, but from this region's pool, or if that is null from the JDK. Gives 0 if there is no room.
jlong allocate_direct(JNIEnv* env, binary::LastingRegion* region, jlong size);

// Has Java collect its garbage, and gives its cleaners half a second to make `has_room` true.
bool collect_until(const std::function<bool()>& has_room);

// The JDK's free needs a Java thread, and a DirectMemory may go on any.
void finish_deferred_frees(JNIEnv* env);

}  // namespace cheri_jni::jdk
