// A table from the guest addresses in a range to numbers, which are zero until set. It is a tree, like a page table.
#pragma once

#include <cstddef>
#include <cstdint>

#include "libcheri-jni/arch/x86_64/translated/mapping.h"

namespace cheri_jni::translator {

class Places {
 public:
  // A place is an offset in the code cache, or this bit and the number of the last branch that waits for one.
  static constexpr std::uint32_t kAwaited = 1U << 31;
  static bool is_code(std::uint32_t place) { return place != 0 && place < kAwaited; }

  static constexpr std::uint64_t kLargestRange = std::uint64_t{1} << 32;

  // Where the tables of one code cache keep their nodes. The first is all zeros, and stands for any that is missing.
  class Pool {
   public:
    // Room for a table of the largest range, and for all that one block adds to it.
    static constexpr std::size_t kReserve = 8 << 20;

    explicit Pool(std::size_t size) : memory_(size + kReserve, PROT_READ | PROT_WRITE) { memory_.grow_in_huge_pages(); }
    void clear() {
      memory_.discard();
      used_ = kBranches;
    }
    [[nodiscard]] std::size_t memory_used() const { return used_ * sizeof(std::uint32_t); }
    [[nodiscard]] bool is_full() const { return memory_used() + kReserve > memory_.size(); }

   private:
    friend class Places;
    [[nodiscard]] std::uint32_t* words() const { return reinterpret_cast<std::uint32_t*>(memory_.bytes()); }
    std::uint32_t allocate(std::uint32_t count) {
      words()[used_ + count - 1] = 0;  // It is, but reading a new page first would fault twice.
      used_ += count;
      return used_ - count;
    }

    Mapping memory_;
    std::uint32_t used_ = kBranches;
  };

  Places(Pool& pool, std::uint64_t begin, std::uint64_t end)
      : pool_(pool), begin_(begin), size_(end - begin), root_(pool.allocate(size_ / kLeaves / kBranches + 1)) {}

  [[nodiscard]] bool covers(std::uint64_t address) const { return address - begin_ < size_; }

  // These two need an address that it covers.
  [[nodiscard]] std::uint32_t find(std::uint64_t address) const {
    const std::uint64_t offset = address - begin_;
    const std::uint32_t* words = pool_.words();
    return words[words[words[root_ + offset / kLeaves / kBranches] + offset / kLeaves % kBranches] + offset % kLeaves];
  }

  std::uint32_t& at(std::uint64_t address) {
    const std::uint64_t offset = address - begin_;
    std::uint32_t* words = pool_.words();
    const auto node = [&](std::uint32_t& link, std::uint32_t size) {
      return link != 0 ? link : link = pool_.allocate(size);
    };
    const std::uint32_t branches = node(words[root_ + offset / kLeaves / kBranches], kBranches);
    return words[node(words[branches + offset / kLeaves % kBranches], kLeaves) + offset % kLeaves];
  }

 private:
  static constexpr std::uint32_t kBranches = 128;
  static constexpr std::uint32_t kLeaves = 32;

  Pool& pool_;
  std::uint64_t begin_;
  std::uint64_t size_;
  std::uint32_t root_;
};

}  // namespace cheri_jni::translator
