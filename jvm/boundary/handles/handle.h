// Sealed handles: what a sandbox holds in place of the JVM's references and IDs.
//
// A handle is [tag:8][number:54][kind:2]. It is valid only while a table of the host's holds that very word, so the
// boundary's safety rests on a comparison, not on a secret. The secret makes an altered or guessed word miss.
#pragma once

#include <jni.h>

#include <atomic>
#include <cstdint>
#include <optional>

#include "jvm/boundary/classes/descriptor.h"
#include "jvm/boundary/handles/handle_batch.h"
#include "libcheri-jni/abi/pointer.h"
#include "libcheri-jni/untrusted.h"

namespace cheri_jni::boundary {

class JavaClass;

enum class HandleKind : std::uint8_t { kLocal, kGlobal, kWeak, kMember };

inline constexpr unsigned kHandleKindBits = 2;
inline constexpr Word kHandleTagBits = abi::kHandleTag << abi::kTagShift;
inline constexpr Word kHandlePayloadMask = (Word{1} << abi::kTagShift) - 1;

constexpr bool has_handle_tag(Word word) { return (word & ~kHandlePayloadMask) == kHandleTagBits; }
constexpr HandleKind kind_of(Word handle) { return static_cast<HandleKind>(handle & ((1U << kHandleKindBits) - 1)); }

// What a sandbox's word looks like, whether or not it is valid.
constexpr std::optional<HandleKind> claimed_kind(Untrusted<jobject> handle) {
  return has_handle_tag(handle.unchecked()) ? std::optional(kind_of(handle.unchecked())) : std::nullopt;
}

// Where a handle goes in a table of `mask` + 1 slots.
constexpr std::size_t slot_for(Word handle, std::size_t mask) { return (handle >> kHandleKindBits) & mask; }

// Random bits from the kernel.
Word random_word();

// Gives numbers that no other source in this process gives, until 2^54 have been given in all: so a handle that has
// ended, or is another thread's or sandbox's, names nothing. The numbers are a secret odd multiple of a counter, so
// those of any 2^n in a row fall in different slots of a table of that size. Not thread-safe.
class HandleSource {
 public:
  // The batch's next `size` handles are the caller's, and are local references until it says otherwise.
  static HandleBatch reserve(std::uint32_t size);

  Word next(HandleKind kind) {
    constexpr std::uint32_t kBatchSize = 1 << 12;
    if (remaining_ == 0) [[unlikely]] {
      batch_ = reserve(kBatchSize);
      remaining_ = kBatchSize;
    }
    --remaining_;
    return batch_.next() | static_cast<Word>(kind);
  }

 private:
  HandleBatch batch_;
  std::uint32_t remaining_ = 0;
};

// A value that threads may read and replace at once, where every value written is as good as any other.
template <typename T>
class Relaxed {
 public:
  Relaxed(T value) : value_(value) {}
  Relaxed& operator=(T value) {
    __atomic_store(&value_, &value, __ATOMIC_RELEASE);
    return *this;
  }
  operator T() const {
    T value;
    __atomic_load(&value_, &value, __ATOMIC_ACQUIRE);
    return value;
  }

 private:
  T value_;
};

// What has been proved about the object that a handle names, so that it is not asked of the JVM twice.
struct ObjectFacts {
  Relaxed<ObjectKind> kind = ObjectKind::kUnknown;
  Relaxed<bool> is_class_of_held_object = false;  // It came from GetObjectClass.
  Relaxed<bool> is_made_by_sandbox = false;       // Of an array or a string.
  Relaxed<std::int32_t> length = -1;              // Of an array.
  Relaxed<const JavaClass*> instance_of = nullptr;
  Relaxed<const JavaClass*> denotes = nullptr;  // Of a Class object.

  // The only way to copy a global reference's, which other threads may be adding to.
  [[nodiscard]] ObjectFacts snapshot() const {
    return {ObjectKind{kind},
            bool{is_class_of_held_object},
            bool{is_made_by_sandbox},
            std::int32_t{length},
            static_cast<const JavaClass*>(instance_of),
            static_cast<const JavaClass*>(denotes)};
  }
};

}  // namespace cheri_jni::boundary
