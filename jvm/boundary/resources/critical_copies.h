// Critical sections that a sandbox has as copies, where HotSpot would give the array itself.
//
// So that neither side can tell, a thread has one copy of an array however often it takes it. The sandbox's changes go
// to the array before the thread runs Java, waits or returns, and Java's come back before the sandbox runs again.
#pragma once

#include <jni.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "jvm/boundary/resources/resource_table.h"

namespace cheri_jni::boundary {

// How often one thread has an array open as a critical section.
struct Sections {
  std::uint64_t open = 1;

  // HotSpot closes a section at JNI_COMMIT, and the specification does not. So it stays open until its call ends.
  std::uint64_t committed = 0;

  // Says whether the last has been closed.
  bool release(GuestInteger<jint> mode) {
    if (mode == JNI_COMMIT) {
      ++committed;
    } else {
      --open;
    }
    committed = std::min(committed, open);
    return open == 0;
  }
  [[nodiscard]] bool ends_with_call() const { return committed == open; }
};

// One thread's, in all JNI contexts.
class CriticalCopies {
 public:
  struct Entry {
    std::weak_ptr<Copy> copy;  // The JNI context may end it at any time.
    InstanceResources* owner;  // Good only in that JNI context's calls.
    jobject array;             // The copy's own reference, or else a local one of that call's.
    std::size_t size;          // The array's, in bytes.
    std::uint32_t call;        // The first frame of the call that is to end it if it is committed, or zero.
    Sections sections{};
    std::optional<jint> hash = std::nullopt;  // The array's, once the list has been long.
    bool is_in_use = true;                    // The sandbox has run since the array and the copy last agreed.

    // In place of `copy`, which is slower, for a reusable one. Only until the thread next lets go of its arrays.
    std::shared_ptr<Copy> held = nullptr;

    [[nodiscard]] bool is_gone() const { return !held && copy.expired(); }
    [[nodiscard]] bool is_committed_by(std::uint32_t frame) const { return call >= frame && sections.ends_with_call(); }
  };

  explicit CriticalCopies(std::uint64_t thread) : thread_(thread) {}

  [[nodiscard]] bool is_empty() const { return entries_.empty(); }
  [[nodiscard]] bool has_any_of_size(std::size_t size) const {
    return std::ranges::any_of(entries_, [&](const Entry& entry) { return entry.size == size; });
  }

  // `array` is as in Entry.
  void add(JNIEnv* env, std::shared_ptr<Copy> copy, InstanceResources& owner, jobject array, std::uint32_t call);

  // The usual release: of a section that is open once, through the very reference that has just opened it. Removes its
  // entry, and gives its copy, which has no reference of its own. Gives null in any other case.
  [[nodiscard]] std::shared_ptr<Copy> take_if_just_opened(const InstanceResources& owner, jobject array);

  // The entry is good until the next change to the list.
  struct Found {
    Entry* entry = nullptr;
    std::shared_ptr<Copy> copy;
  };
  [[nodiscard]] Found find(JNIEnv* env, const InstanceResources& owner, jobject array,
                           std::optional<std::size_t> size = std::nullopt);
  [[nodiscard]] Found find(const InstanceResources& owner, Word pointer);
  void remove(const Entry& entry) { entries_.erase(entries_.begin() + (&entry - entries_.data())); }

  void send_to_java(JNIEnv* env) noexcept;
  void fetch_from_java(JNIEnv* env, const InstanceResources& owner);

  void before_deleting(JNIEnv* env, jobject local);

  // Ends the copies whose sections this call has committed.
  void leave(JNIEnv* env, std::uint32_t call) noexcept;

 private:
  void make_room(JNIEnv* env, std::uint32_t call);
  void end_committed(std::uint32_t call) noexcept;

  std::vector<Entry> entries_;
  const std::uint64_t thread_;
};

// Gives a critical copy a reference of its own to `array`, and gives that. Throws Fault.
jobject keep_array(JNIEnv* env, Copy& copy, jobject array);

// Carry what the sandbox has changed in a critical copy to its array, and what Java has changed back. `array` has the
// copy's element type and size. Throw Fault.
void write_back_critical(JNIEnv* env, Copy& copy, jobject array);
void read_critical_again(JNIEnv* env, Copy& copy, jobject array);

}  // namespace cheri_jni::boundary
