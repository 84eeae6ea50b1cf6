// One copy of a capability sandbox's state.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "libcheri-jni/capability/heap/globals.h"
#include "libcheri-jni/capability/heap/heap.h"
#include "libcheri-jni/capability/heap/thread_locals.h"
#include "libcheri-jni/capability/image/image.h"
#include "libcheri-jni/capability/services/locales.h"
#include "libcheri-jni/capability/services/thread_ends.h"
#include "libcheri-jni/capability/services/wait_queue.h"
#include "libcheri-jni/compartment.h"
#include "libcheri-jni/system/broker.h"

namespace cheri_jni::capability {

// What the C library of each of a class's instances starts from.
struct ClassSettings {
  ClassSettings(const Policy& policy, bool is_library);

  std::string environment;  // NAME=VALUE strings, each ending in NUL.
  Locales locales;
};

class CapabilityInstance final : public Instance {
 public:
  CapabilityInstance(const Image& image, Authority& authority, ClassSettings& settings, Owner& owner,
                     CapabilityInstance* predecessor);

  void start(Host& host) override;
  std::optional<EntryPoint> find_function(std::string_view name, std::string_view signature) override;
  EntryPoint check_function(GuestPointer function, std::string_view signature) override;
  std::optional<Word> find_data(std::string_view name) override;
  [[nodiscard]] Address classify(Word value) const override;
  abi::Result call(EntryPoint function, const abi::Arguments& arguments, Host& host) override;  // In activation.cc.
  void finish(Host& host) override;
  [[nodiscard]] bool needs_finish() const override;
  void terminate(const Fault& cause) override;
  [[nodiscard]] bool has_ended() const override { return (stop_flags_ & kEnded) != 0; }
  bool recycle() override;
  void end_loan(Word pointer) override;
  std::vector<bool> scan(std::span<const Word> candidates) override { return scan(candidates, false); }
  [[nodiscard]] Usage usage() const override { return heap_.usage(); }

  // The rest is for calls in progress.
  [[nodiscard]] StopFlags& stop_flags() { return stop_flags_; }
  [[nodiscard]] std::uint64_t identity() const { return identity_; }  // Never zero, and never used twice.
  [[nodiscard]] const Image& image() const { return image_; }
  [[nodiscard]] const Policy& policy() const { return authority_.policy(); }
  [[nodiscard]] Authority& authority() { return authority_; }
  [[nodiscard]] const std::string& environment() const { return settings_.environment; }
  [[nodiscard]] Locales& locales() { return settings_.locales; }
  [[nodiscard]] std::uint64_t stack_size() const { return stack_size_; }
  [[nodiscard]] const abi::PointerFormat& pointers() const { return pointers_; }
  [[nodiscard]] std::span<abi::Slot> table() const { return table_; }
  [[nodiscard]] Capability capability_of(Word pointer) const { return read_slot(table_, pointers_.slot_of(pointer)); }
  [[nodiscard]] const Globals& globals() const { return globals_; }
  [[nodiscard]] Heap& heap() { return heap_; }
  [[nodiscard]] ThreadLocals& thread_locals() { return thread_locals_; }
  [[nodiscard]] WaitQueue& waits() { return waits_; }
  [[nodiscard]] Broker& broker();

  void call_at_finish(GuestPointer function) { at_finish_ = image_.check_function(function, "v").value; }
  void call_at_thread_end(GuestPointer function) {
    thread_ends_.add(*this, owner_, policy().limits.timeout, image_.check_function(function, "v"));
  }

  // One call has faulted: ends the others.
  void end_after(const std::exception& fault);

  // Once it has ended.
  [[noreturn]] void throw_cause();

  // Runs something that takes from the heap, and tries all that could make room before it lets a Shortage through.
  template <typename Attempt>
  auto with_room(const Attempt& attempt) {
    if (heap_.wants_scan()) [[unlikely]] {
      scan({}, false);
    }
    for (unsigned failures = 0;; ++failures) {
      try {
        return attempt();
      } catch (const Shortage&) {
        if (!make_room(failures)) {
          throw;
        }
      }
    }
  }

 private:
  bool make_room(unsigned failures);
  std::vector<bool> scan(std::span<const Word> candidates, bool is_desperate);

  // Every call reads these, so they stay off the cache lines that allocation writes.
  StopFlags stop_flags_ = 0;
  const std::uint64_t identity_;
  const Image& image_;
  Authority& authority_;
  const std::uint64_t stack_size_;
  const abi::PointerFormat pointers_;
  std::span<abi::Slot> table_;
  std::atomic<Broker*> published_broker_ = nullptr;
  std::atomic<Word> at_finish_ = 0;  // An EntryPoint, or zero.
  ThreadLocals thread_locals_;

  mutable Heap heap_;
  Globals globals_;
  WaitQueue waits_;
  std::mutex scan_mutex_;
  std::mutex mutex_;  // For the two below.
  std::optional<Fault> cause_;
  std::unique_ptr<Broker> broker_;
  ClassSettings& settings_;
  Owner& owner_;
  ThreadEnds thread_ends_;  // Last, so that the rest is whole while it waits for a thread.
};

}  // namespace cheri_jni::capability
