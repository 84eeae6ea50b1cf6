#include <barrier>
#include <random>
#include <thread>

#include "libcheri-jni/capability/heap/heap.h"
#include "libcheri-jni/capability/testing/sandbox.h"

namespace cheri_jni::capability::testing {
namespace {

// The fixture's own instance has prepared the runtime.
class ShardsTest : public ProbeTest {
 protected:
  static constexpr unsigned kThreads = 4;
  static constexpr std::uint64_t kLimit = 4 << 20;

  static void on_all_threads(const std::function<void(unsigned)>& action) {
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (unsigned number = 0; number < kThreads; ++number) {
      threads.emplace_back(action, number);
    }
  }

  Word& first_word_of(Word pointer) {
    const Capability block = read_slot(heap.slots(), abi::kPointers.slot_of(pointer));
    return *reinterpret_cast<Word*>(block.find(pointer, sizeof(Word), kAllPermissions));
  }

  // Each block holds its own pointer, so one that is issued twice shows.
  Word allocate(std::size_t size) {
    const Word pointer = heap.allocate(size, Kind::kAllocation, true);
    EXPECT_EQ(std::exchange(first_word_of(pointer), pointer), 0);
    return pointer;
  }

  void end_in_some_way(Word pointer, std::mt19937& random) {
    ASSERT_EQ(first_word_of(pointer), pointer);
    Word part = 0;
    if (random() % 64 == 0) {
      part = heap.narrow(pointer, 4, kAllPermissions).value_or(0);
      ASSERT_EQ(heap.root_of(part), pointer);
    } else if (random() % 64 == 0) {
      ASSERT_NE(heap.pin(pointer), nullptr);
    } else if (random() % 16 == 0) {
      const Word old = std::exchange(pointer, heap.reallocate(pointer, 600).value_or(0));
      ASSERT_EQ(first_word_of(pointer), old);
    }
    ASSERT_TRUE(heap.free(pointer, Kind::kAllocation));
    ASSERT_FALSE(heap.free(pointer, Kind::kAllocation));
    ASSERT_TRUE(part == 0 || heap.narrow(part, 4, kAllPermissions) == std::nullopt);
  }

  StopFlags flags = 0;
  Heap heap{flags, abi::kPointers, abi::kPointers.first_global_slot, kLimit};
};

TEST_F(ShardsTest, ThreadsFreeEachOthersBlocksAndAllMemoryComesBack) {
  std::array<std::atomic<Word>, 64> shelves{};
  on_all_threads([&](unsigned number) {
    std::mt19937 random(number);
    for (int step = 0; step < 20'000; ++step) {
      if (const Word other = shelves[random() % shelves.size()].exchange(allocate(8 + random() % 100))) {
        end_in_some_way(other, random);
      }
      if (step % 4096 == 0) {
        heap.trim();
        heap.change_shard();
      }
    }
  });
  for (const Word left : shelves) {
    EXPECT_TRUE(heap.free(left, Kind::kAllocation));
  }
  EXPECT_TRUE(heap.trim());
  EXPECT_EQ(heap.usage().memory, 0);
  EXPECT_NE(heap.allocate(kLimit / 8 * 7, Kind::kAllocation, false), 0);
}

TEST_F(ShardsTest, OfThreadsThatFreeOneBlockExactlyOneSucceeds) {
  constexpr unsigned kRounds = 20;
  std::vector<Word> blocks(std::size_t{kThreads} * 500);
  std::atomic<std::size_t> freed = 0;
  std::barrier together(kThreads);
  on_all_threads([&](unsigned number) {
    for (unsigned round = 0; round < kRounds; ++round) {
      heap.change_shard();
      for (std::size_t index = number; index < blocks.size(); index += kThreads) {
        blocks[index] = allocate(24);
      }
      together.arrive_and_wait();
      freed += std::ranges::count_if(blocks, [&](Word block) { return heap.free(block, Kind::kAllocation); });
      together.arrive_and_wait();
    }
  });
  EXPECT_EQ(freed, kRounds * blocks.size());
  EXPECT_TRUE(heap.trim());
  EXPECT_EQ(heap.usage().memory, 0);
}

TEST_F(ShardsTest, AThreadKeepsToItsShardsBlocksUntilThereIsNoRoomForAnother) {
  const auto slot_for = [&](std::size_t size) {
    const Word block = allocate(size);
    EXPECT_TRUE(heap.free(block, Kind::kAllocation));
    return abi::kPointers.slot_of(block);
  };
  const std::uint32_t small = slot_for(24);
  const std::uint32_t large = slot_for(kLimit / 4 * 3);
  heap.change_shard();
  heap.change_shard();
  EXPECT_NE(slot_for(24), small);
  EXPECT_EQ(slot_for(kLimit / 4 * 3), large);
}

TEST_F(ShardsTest, RecyclingEndsAndWipesEveryShardsBlocks) {
  std::vector<Word> blocks;
  for (unsigned turn = 0; turn < kMostShards; ++turn) {
    blocks.push_back(allocate(24));
    heap.change_shard();
  }
  heap.recycle();
  for (const Word old : blocks) {
    EXPECT_FALSE(heap.free(old, Kind::kAllocation));
    EXPECT_EQ(first_word_of(heap.allocate(24, Kind::kAllocation, false)), 0);
    heap.change_shard();
  }
}

TEST(VacantSlotsTest, ATableIsFullOnlyWhenNoShardHasAVacantSlot) {
  const abi::PointerFormat& format = abi::kVersion1Pointers;
  InstanceTable table(format, format.first_sealed_slot() - 16);
  for (std::uint8_t shard = 1; shard <= 16; ++shard) {
    EXPECT_LT(table.take(8, shard), format.first_sealed_slot());
  }
  EXPECT_THROW(table.take(8, 1), Shortage);
}

TEST(VacantSlotsTest, ShardsKeepApartUntilMuchOfTheTableIsVacant) {
  InstanceTable table(abi::kPointers, abi::kPointers.first_global_slot);
  const std::uint32_t first = table.take(8, 1);
  const std::uint32_t second = table.take(8, 2);
  EXPECT_NE(first / 16, second / 16);
  EXPECT_EQ(table.take(8, 1) / 16, first / 16);

  std::vector<std::uint32_t> taken(100'000);
  for (const std::uint8_t shard : {1, 2, 3}) {
    std::ranges::generate(taken, [&] { return table.take(8, shard); });
    std::ranges::for_each(taken, [&](std::uint32_t index) { table.vacate(index); });
  }
  EXPECT_LT(table.end_index(), 120'000);
}

}  // namespace
}  // namespace cheri_jni::capability::testing
