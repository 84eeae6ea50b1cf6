#include <map>
#include <random>
#include <set>

#include "libcheri-jni/abi/pointer.h"
#include "libcheri-jni/capability/heap/instance_table.h"
#include "libcheri-jni/capability/testing/sandbox.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::capability::testing {
namespace {

using HeapTest = ProbeTest;

bool is_valid(const Probe& probe, Word pointer) {
  return probe.operate(CHERI_JNI_DESCRIBE, pointer, CHERI_JNI_IS_VALID) != 0;
}

TEST(SizeClassTest, EachSizeGetsTheSmallestClassThatHoldsIt) {
  EXPECT_EQ(size_class_of(0), 0);
  EXPECT_EQ(capacity_of(kSizeClassCount - 1), abi::kMaximumObjectSize + 1);
  for (std::uint8_t size_class = 0; size_class + 1 < kSizeClassCount; ++size_class) {
    EXPECT_EQ(size_class_of(capacity_of(size_class)), size_class);
    EXPECT_EQ(size_class_of(capacity_of(size_class) + 1), size_class + 1);
  }
}

TEST_F(HeapTest, AgreesWithAModel) {
  std::mt19937 random(1);
  std::map<Word, std::pair<Word, Word>> live;  // Each block's size, and the value in its first four bytes.
  for (int step = 0; step < 5000; ++step) {
    const Word size = 4 + random() % (random() % 16 == 0 ? 400'000 : 300);
    const Word value = random();
    const Word action = live.size() < 50 ? 0 : random() % 3;
    Word block = 0;
    if (action == 0) {
      block = probe.operate(CHERI_JNI_ALLOCATE_ZEROED, size);
      ASSERT_EQ(probe.call("load", {block}) + probe.call("load", {block + size - 4}), 0);
    } else {
      const auto old = live.extract(std::next(live.begin(), static_cast<int>(random() % live.size())));
      ASSERT_EQ(probe.operate(CHERI_JNI_DESCRIBE, old.key(), CHERI_JNI_LENGTH), old.mapped().first);
      block = probe.operate(action == 1 ? CHERI_JNI_REALLOCATE : CHERI_JNI_FREE, old.key(), size);
      ASSERT_EQ(is_valid(probe, old.key()), block == old.key());
      ASSERT_TRUE(block == 0 || probe.call("load", {block}) == old.mapped().second);
    }
    if (block != 0) {
      probe.call("store", {block + size - 4, value});
      probe.call("store", {block, value});
      ASSERT_TRUE(live.emplace(block, std::pair(size, value)).second);
    }
  }
}

TEST_F(HeapTest, NoInstanceSeesWhatAnotherLeft) {
  for (const Word size : {64, 4096, 1 << 20}) {
    {
      const Probe other(*code);
      other.call("store", {other.allocate(size) + 32, 0x5EC2E7});
    }
    EXPECT_EQ(probe.call("load", {probe.allocate(size) + 32}), 0);
  }
}

TEST_F(HeapTest, AnAbsurdSizeGivesNull) {
  const Word block = probe.allocate(8);
  EXPECT_EQ(probe.allocate(Word{1} << 32), 0);
  EXPECT_EQ(probe.operate(CHERI_JNI_REALLOCATE, block, ~Word{0}), 0);
  EXPECT_TRUE(is_valid(probe, block));
  probe.free(0);
}

TEST_F(HeapTest, TheLargestObjectWorks) {
  const Word block = probe.allocate(abi::kMaximumObjectSize);
  probe.call("store", {block + abi::kMaximumObjectSize - 4, 5});
  EXPECT_EQ(probe.call("load", {block + abi::kMaximumObjectSize - 4}), 5);
  expect_end(Reason::kOutOfBounds, "4-byte read at offset 4294967292 of a heap block (4294967295 bytes)",
             [&] { probe.call("load", {block + abi::kMaximumObjectSize - 3}); });
}

TEST_F(HeapTest, TheMemoryLimitCountsWhatIsLiveAndNotWhatIsCached) {
  limits.memory = 8 << 20;
  replace();
  for (Word size = 4 << 20; size < 7 << 20; size += 1 << 19) {
    probe.free(probe.allocate(size));
  }
  const Fault fault = fault_of([&] { probe.call("allocate_until_refused", {1000}); });
  EXPECT_EQ(fault.reason(), Reason::kLimitExceeded);
  EXPECT_TRUE(std::string_view(fault.what()).ends_with("passes its limit of 8388608. To allow it, raise memory=."));
  EXPECT_LE(probe->usage().memory, limits.memory);
  EXPECT_GT(probe->usage().memory, limits.memory - 2000);
  replace();
  EXPECT_NE(probe.allocate(7 << 20), 0);
}

TEST_F(HeapTest, GlobalsCountAgainstTheLimit) {
  limits.memory = 16;
  EXPECT_EQ(fault_of([&] { replace(); }).reason(), Reason::kLimitExceeded);
}

TEST_F(HeapTest, HoldsSixteenMillionObjectsAndThenFaultsClearly) {
  if (kIsSanitized) {
    GTEST_SKIP() << "it would take several gigabytes";
  }
  constexpr Word kCount = 16'000'000;
  EXPECT_EQ(probe.call("build_list", {kCount}), kCount * (kCount + 1) / 2);
  const Word last = probe.allocate(8);
  EXPECT_GT(abi::kPointers.slot_of(last), kCount);
  probe.call("store_word", {last, kHandle});
  EXPECT_TRUE(probe.mentions(kHandle));
  probe.free(last);
  EXPECT_FALSE(is_valid(probe, last));

  const Fault fault = fault_of([&] { probe.call("allocate_until_refused", {1}); });
  EXPECT_EQ(fault.reason(), Reason::kLimitExceeded);
  EXPECT_TRUE(std::string_view(fault.what())
                  .ends_with(" objects, the most that it can have at once. A process sandbox has no such limit."));
  replace();
  EXPECT_TRUE(is_valid(probe, probe.allocate(1)));
  EXPECT_LT(probe->usage().memory, 100'000);
}

TEST_F(HeapTest, SlotsBeyondTheSmallestTableCountForGood) {
  constexpr Word kBeyond = 100'000;
  const auto build_and_free = [&] {
    probe.call("build_list", {abi::kFewestSlots + kBeyond});
    const Word used = probe->usage().memory;
    probe.call("free_list");
    probe.free(probe.allocate(128 << 20));  // Too big to be cached, so the cache is given back.
    return used;
  };
  const Word first = build_and_free();
  EXPECT_GT(probe->usage().memory, kBeyond * 80);
  EXPECT_LT(probe->usage().memory, kBeyond * 81);
  EXPECT_LT(build_and_free(), first + 1000);
  EXPECT_FALSE(probe->recycle());
}

TEST_F(HeapTest, NoOffsetInALargeBlockThatWasFreedNamesALaterOne) {
  constexpr Word kSize = Word{3} << 30;
  for (const Word earlier_uses : {0, 100, 200}) {
    replace();
    probe.call("churn", {earlier_uses, 24});
    probe.free(probe.allocate(128 << 20));  // Its slot and the small block's are now vacant.
    std::set<Word> starts;
    for (unsigned round = 0; round < 3 * abi::kSteps; ++round) {
      const Word block = probe.allocate(kSize);
      const auto above = starts.lower_bound(block - kSize + 1);
      ASSERT_TRUE(above == starts.end() || *above >= block + kSize);
      starts.insert(block);
      probe.free(block);
    }
  }
}

TEST_F(HeapTest, APointerFromALapAgoIsReportedAsStale) {
  const Word stale = probe.allocate(24);
  EXPECT_GE(stale, Word{1} << 47);  // So it equals no real address.
  probe.free(stale);
  probe.call("churn", {abi::kSteps - 1, 24});
  ASSERT_EQ(abi::step_of(probe.allocate(24)), abi::step_of(stale));
  expect_end(Reason::kUseAfterFree, "4-byte read of memory that was freed or released, or that a reset took away",
             [&] { probe.call("load", {stale}); });
}

TEST_F(HeapTest, NarrowedPointersCountInFull) {
  const Word block = probe.allocate(32);
  const Word before = probe->usage().memory;
  probe.operate(CHERI_JNI_NARROW, block, 8, 15);
  EXPECT_EQ(probe->usage().memory, before + 176);
  probe.free(block);
  probe->scan({});
  EXPECT_EQ(probe->usage().memory, before - 32);
}

TEST_F(HeapTest, APointerToASlotBeyondItsTableNamesNothing) {
  for (const Word pointer : {Word{0x7DFF'FFFF'FFFF'0000}, Word{0xC000'0001'0400'0000}}) {
    EXPECT_FALSE(is_valid(probe, pointer));
    expect_end(Reason::kInvalidPointer,
               text("4-byte read through ", hexadecimal(pointer), ", which points to no object"),
               [&] { probe.call("load", {pointer}); });
  }
}

TEST_F(HeapTest, AHundredMillionPairsInOneCallUseFewSlots) {
  const Word pairs = kIsSanitized ? 1'000'000 : 100'000'000;
  EXPECT_EQ(probe.call("churn", {pairs, 24}), pairs);
  EXPECT_LT(abi::kPointers.slot_of(probe.allocate(1000)), 5000);
  EXPECT_LT(probe->usage().memory, 100'000);
}

TEST_F(HeapTest, ASlotThatIsMentionedIsNeverIssuedAgain) {
  const Word stale = probe.allocate(24);
  probe.call("store_word", {probe.global("scratch"), stale});
  probe.free(stale);
  probe.call("churn", {Word{10} * abi::kGenerations, 24});
  probe->scan({});
  EXPECT_EQ(probe->usage().quarantined_slots, 1);
  for (unsigned round = 0; round < 12 * abi::kGenerations; ++round) {
    const Word block = probe.allocate(24);
    ASSERT_NE(abi::kPointers.slot_of(block), abi::kPointers.slot_of(stale));
    probe.free(block);
  }
  probe.call("store_word", {probe.global("scratch"), 0});
  probe->scan({});
  EXPECT_EQ(probe->usage().quarantined_slots, 0);
}

TEST_F(HeapTest, NarrowedPointersHaveTheirOwnBoundsAndPermissions) {
  const Word block = probe.allocate(32);
  const Word part = probe.operate(CHERI_JNI_NARROW, block + 8, 8, 15);
  probe.call("store", {part + 4, 5});
  EXPECT_EQ(probe.call("load", {block + 12}), 5);
  const Word read_only = probe.operate(CHERI_JNI_NARROW, part, 8, 1);
  const Word widened = probe.operate(CHERI_JNI_NARROW, read_only, 8, 15);
  EXPECT_EQ(probe.operate(CHERI_JNI_DESCRIBE, widened + 1, CHERI_JNI_PERMISSIONS), 1);
  EXPECT_EQ(probe.operate(CHERI_JNI_DESCRIBE, widened + 1, CHERI_JNI_START), widened);
  probe.free(block);
  EXPECT_FALSE(is_valid(probe, part));
  expect_end(Reason::kUseAfterFree,
             "4-byte read at offset 0 of a narrowed pointer's range (8 bytes), whose object has ended",
             [&] { probe.call("load", {widened}); });
  expect_end(Reason::kOutOfBounds,
             "cannot narrow a pointer to allow a 25-byte read at offset 8 of a heap block (32 bytes)",
             [&] { probe.operate(CHERI_JNI_NARROW, probe.allocate(32) + 8, 25, 15); });
}

TEST_F(HeapTest, APointerNarrowedFromALocalEndsWithIt) {
  Word escaped = 0;
  probe.inside([&](Guest&) {
    probe.call("narrow_local", {8}, [&](Guest&, Word part) {
      EXPECT_EQ(probe.call("load", {part + 4}), 13);
      EXPECT_EQ(probe.operate(CHERI_JNI_DESCRIBE, part, CHERI_JNI_LENGTH), 8);
      return escaped = part;
    });
    probe.operate(CHERI_JNI_LOCALS_ENDED);
    EXPECT_FALSE(is_valid(probe, escaped));
  });
  probe.call("narrow_local", {8}, [&](Guest&, Word part) { return escaped = part; });
  EXPECT_EQ(fault_of([&] { probe.call("load", {escaped}); }).reason(), Reason::kUseAfterFree);
}

}  // namespace
}  // namespace cheri_jni::capability::testing
