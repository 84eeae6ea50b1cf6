// The addresses of the JVM that one translated instance can reach, and what is mapped there.
#pragma once

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "libcheri-jni/abi/process_memory.h"
#include "libcheri-jni/abi/translated.h"
#include "libcheri-jni/arch/x86_64/translated/machine.h"
#include "libcheri-jni/untrusted.h"

namespace cheri_jni::binary::translated {

// What a range is a mapping of.
struct Backing {
  int file = -1;  // The host's descriptor, open for no more than the guest may do. None for fresh private memory.
  Word offset = 0;
  bool is_shared = false;
  bool is_region = false;  // The instance's own memory file.
};

struct Mapping {
  enum Trait : std::uint8_t { kRandom = 1, kSequential = 2, kLocked = 4 };

  Word upper_bits = 0;  // Those of the guest's addresses here that are not the offset in the window.
  Word source = 0;  // Zero if nothing is mapped, and otherwise the same only for parts of one mapping or the region.
  Word file_shift = 0;  // From the offset in the window to that in the file.
  int protection = 0;   // As the guest believes. No page here is executable.
  std::uint8_t traits = 0;
  bool is_shared = false;
  bool was_writable = false;
  std::shared_ptr<const std::string> path = nullptr;

  bool operator==(const Mapping&) const = default;
};

// A guest's address stands for the window's base plus its low bits, so translated code reaches all of the window and
// nothing else. That confines it as long as two things hold, which this class sees to:
//
// - Only what the guest may have is mapped here, and with no more rights than it has.
// - There is never a gap, in which the kernel could put something of the JVM's.
//
// It also keeps count of the kernel's mappings, of which the JVM may have only so many. Ranges are whole pages, and
// any address is safe to pass. Thread-safe. Throws CallError with Linux's errors.
class Window {
 public:
  Window();  // Throws SetupError.
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window();

  [[nodiscard]] translator::Machine& machine() { return machine_; }

  // Where a range is for the host, or null. Its pages may be inaccessible, so only the kernel and `try_copy` touch it.
  // An address in a gigabyte where the guest has never mapped anything is a wrong one, whatever its low bits.
  [[nodiscard]] std::byte* find(GuestPointer address, std::size_t size) const {
    const Word offset = address.unchecked() % CHERI_JNI_SPAN;
    const Word part = address.unchecked() / CHERI_JNI_GIB;
    const bool is_known =
        part / 64 < used_.size() && (used_[part / 64].load(std::memory_order_relaxed) >> part % 64 & 1) != 0;
    return size <= CHERI_JNI_SPAN - offset && (is_known || size == 0) ? reserved_.base + offset : nullptr;
  }
  [[nodiscard]] bool read(GuestPointer from, void* to, std::size_t size) const;
  [[nodiscard]] bool write(GuestPointer to, const void* from, std::size_t size) const;

  // Whether the guest has mapped this very address, and not just one with the same low bits.
  [[nodiscard]] bool is_mapped(GuestPointer address) { return protection_at(address).has_value(); }
  [[nodiscard]] bool allows(GuestPointer address, bool is_write) {
    return (protection_at(address).value_or(PROT_NONE) & (is_write ? PROT_WRITE : ~0)) != 0;
  }

  // False for the ranges where nothing is ever mapped.
  [[nodiscard]] static bool can_map(Word address, Word size);

  enum class Placement : std::uint8_t { kAnywhere, kReplacing, kIfFree };
  Word map(Word address, Word size, Placement placement, int protection, const Backing& backing);
  void unmap(Word address, Word size);
  void protect(Word address, Word size, int protection);

  // Has the kernel do `action` to each mapped part of the range, and then fails if any part is not mapped. The action
  // must split no mapping, but for changing the traits in `mask` to `traits`.
  void apply(Word address, Word size, const std::function<int(std::byte*, std::size_t)>& action, unsigned mask = 0,
             unsigned traits = 0);

  // As mremap to a chosen place, which may be the same. What it leaves stays mapped, but without its private pages.
  void remap(Word address, Word size, Word target, Word new_size);

  // Once no guest code runs any more. Lets go of files, and so of their locks.
  void clear();

  // Bytes in memory that are in no file. Counting them is slow, so any figure up to `enough` may be too high. So may
  // one above `most_to_count`: that many addresses are all taken to be in use.
  [[nodiscard]] std::uint64_t private_bytes(std::uint64_t enough, std::uint64_t most_to_count);

  struct Entry {
    Word begin, end;
    Mapping mapping;
  };
  [[nodiscard]] std::vector<Entry> entries();  // Those that are mapped, by the guest's addresses.

  // The kernel has at most this many mappings here.
  [[nodiscard]] std::size_t count_parts();

 private:
  static constexpr int kAddressBits = 47;
  static constexpr Word kRegion = 1;  // As a source.

  struct Addresses {
    Addresses();
    Addresses(const Addresses&) = delete;
    Addresses& operator=(const Addresses&) = delete;
    ~Addresses();
    std::byte* base;
  };
  class Change;

  [[nodiscard]] std::unique_lock<std::mutex> take_turn();
  std::optional<int> protection_at(GuestPointer address);
  [[nodiscard]] std::vector<Entry> list_entries() const;
  Word find_room(Word size) const;
  void move_in(void* mapping, Word size, Word begin, Word new_size);
  void reserve_again(Word begin, Word end);
  void note_use(Word address, Word size);
  void tell_translator(Word begin, Word end, const Mapping& mapping);

  Addresses reserved_;
  translator::Machine machine_;
  std::mutex mutex_;
  std::atomic<unsigned> counters_ = 0;  // Threads that wait for the mutex in `private_bytes`.
  std::condition_variable counted_;
  std::map<Word, Mapping> parts_;  // By offset. Each reaches to the next, and is at most one mapping to the kernel.
  Word last_source_ = kRegion;
  std::array<std::atomic<Word>, (Word{1} << kAddressBits) / CHERI_JNI_GIB / 64> used_{};  // A bit for each gigabyte.
};

}  // namespace cheri_jni::binary::translated
