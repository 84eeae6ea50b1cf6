// One instance's translated code, the branches between its blocks, and the table for indirect branches.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "libcheri-jni/arch/x86_64/translated/block.h"
#include "libcheri-jni/arch/x86_64/translated/machine.h"
#include "libcheri-jni/arch/x86_64/translated/mapping.h"
#include "libcheri-jni/arch/x86_64/translated/translator.h"
#include "libcheri-jni/arch/x86_64/translated/verifier.h"

namespace cheri_jni::translator {

// All methods may be called from any thread that is not in the guest.
class CodeCache {
 public:
  CodeCache(std::uint64_t base, std::uint64_t size, std::size_t capacity, bool has_gs);

  // Translated code for `address`, which is good until the thread's attention says otherwise. Nothing if the address
  // is not executable.
  std::optional<std::uintptr_t> find(std::uint64_t address, bool needs_table_entry);

  void set_code(std::uint64_t begin, std::uint64_t end, Code code);
  void forget_code_at(std::uint64_t address);
  // For a thread that has cleared kCodeForgotten. Whoever set that may have yet to empty the table and the cache.
  void await_forgetting() { const std::scoped_lock lock(mutex_); }
  void widen();
  void count_branches(std::uint64_t counters, std::size_t size);
  void lay_out();
  void set_return_address(std::uint64_t address);
  void add(ThreadState& thread);
  void remove(ThreadState& thread);

  [[nodiscard]] GuestMemory memory() const { return {base_, mask_}; }
  [[nodiscard]] bool is_executable(std::uint64_t address);
  [[nodiscard]] std::size_t memory_used();
  [[nodiscard]] std::size_t code_size() const { return code_end_; }

  // These two are for a signal handler whose thread is in the guest. No Point means code that leads straight to a gate.
  [[nodiscard]] bool holds(std::uintptr_t instruction) const { return instruction - code_.address() < code_.size(); }
  [[nodiscard]] const Point* point_at(std::uintptr_t instruction) const;

 private:
  struct Range {
    std::uint64_t end;
    Code code;
  };

  // A branch that goes to a stub until its target has been translated.
  struct Waiting {
    std::uint32_t displacement;
    std::uint32_t stub;
    std::uint32_t previous;  // A place, as in Places.
  };

  std::map<std::uint64_t, Range>::iterator range_at(std::uint64_t address);
  Module* module_at(std::uint64_t address);
  bool translate(Module& module, std::uint64_t address, bool is_table_entry);
  void install(Module& module, const Block& block, const Verdict& verdict);
  void link(Module& module, std::uint64_t address, std::uint32_t displacement);
  void aim(std::uint32_t displacement, std::uint32_t target);
  void write_gates();
  void set_entry(std::uint16_t index, std::uint32_t target);
  void forget(std::uint64_t begin, std::uint64_t end);
  void start_afresh();
  void stop_threads();
  [[nodiscard]] Point* points() const { return reinterpret_cast<Point*>(points_.bytes()); }

  const std::uint64_t base_;
  const std::uint64_t size_;
  const bool has_gs_;
  std::atomic<std::uint64_t> mask_ = (has_gs_ ? kNarrowSize : size_) - 1;

  // | gates | blocks, up to code_end_ | free | stubs, from stubs_begin_ |
  Mapping writable_;
  Mapping code_;
  Mapping table_memory_;
  std::uintptr_t* table_;
  Places::Pool pool_;
  Mapping points_;
  std::atomic<std::size_t> point_count_ = 0;
  std::atomic<std::uint32_t> code_end_ = 0;
  std::uint32_t stubs_begin_ = 0;

  std::mutex mutex_;
  std::uint64_t return_address_ = 0;
  std::map<std::uint64_t, Range> ranges_;
  std::map<std::uint64_t, Module> modules_;
  std::vector<Waiting> waiting_;
  std::vector<ThreadState*> threads_;
  BranchCounts branches_;
  Translator translator_;
  Verifier verifier_{offset_of_slots(), has_gs_};
};

}  // namespace cheri_jni::translator
