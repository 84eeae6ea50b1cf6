#include "libcheri-jni/capability/instance.h"
#include "libcheri-jni/capability/testing/sandbox.h"

namespace cheri_jni::capability::testing {
namespace {

using RaceTest = ProbeTest;

TEST_F(RaceTest, ALoanIsKeptUntilThreadsThatMayHaveItsBoundsDepart) {
  int value = 0;
  const auto keep_alive = std::make_shared<int>();
  const Word loan = probe.lend(bytes_of(value), integers(1), keep_alive);
  std::future<Word> inside = probe.spin("spin_holding");
  probe->end_loan(loan);
  EXPECT_EQ(probe.operate(CHERI_JNI_DESCRIBE, loan, CHERI_JNI_IS_VALID), 0);
  EXPECT_EQ(keep_alive.use_count(), 2);
  probe.release();
  inside.get();
  EXPECT_EQ(keep_alive.use_count(), 1);
}

TEST_F(RaceTest, AHostCallIsADepartureAndOtherInstancesDoNotCount) {
  int value = 0;
  const auto keep_alive = std::make_shared<int>();
  const Word loan = probe.lend(bytes_of(value), integers(1), keep_alive);
  const Probe other(*code);
  std::future<Word> elsewhere = other.spin("spin_holding");
  std::future<Word> calling = probe.spin("spin_in_host_calls");
  probe->end_loan(loan);
  while (keep_alive.use_count() > 1) {
    std::this_thread::yield();
  }
  probe.release();
  other.release();
  calling.get();
  EXPECT_EQ(elsewhere.get(), 0);
}

TEST_F(RaceTest, StaleBoundsNeverReachAnotherInstancesMemory) {
  constexpr Word kSize = 128 << 20;  // Too big to be cached.
  const Word block = probe.allocate(kSize);
  std::future<Word> writer = probe.spin("spin_writing", block);
  fault_of([&] { probe.free(block); });
  const Probe victim(*code);
  const Word theirs = victim.allocate(kSize);
  // Until it has written again, or has faulted for trying.
  fault_of([&] {
    const Word before = probe.call("load", {probe.global("writes")});
    while (probe.call("load", {probe.global("writes")}) - before < 2) {
      std::this_thread::yield();
    }
  });
  EXPECT_EQ(victim.call("load", {theirs}), 0);
  probe->terminate(Fault(Reason::kTerminated, "enough"));
  const Reason reason = fault_of([&] { writer.get(); }).reason();
  EXPECT_TRUE(reason == Reason::kTerminated || reason == Reason::kUseAfterFree);
}

TEST_F(RaceTest, AThreadThatNeverDepartsDoesNotMakeFreedMemoryPileUp) {
  limits.memory = 512 << 20;
  replace();
  std::future<Word> inside = probe.spin("spin_holding");
  for (unsigned shard = 0; shard < 8; ++shard) {
    EXPECT_EQ(probe.call("churn", {100, 100 << 20}), 100);
    static_cast<CapabilityInstance*>(probe.get())->heap().change_shard();
  }
  EXPECT_LT(probe->usage().memory, 256 << 20);
  probe.release();
  inside.get();
}

TEST_F(RaceTest, ThreadsAllocateAtOnce) {
  std::vector<std::future<Word>> calls;
  for (Word size = 1; size <= 8; ++size) {
    calls.push_back(std::async(std::launch::async, [this, size] { return probe.call("churn", {30'000, size * 8}); }));
  }
  for (std::future<Word>& call : calls) {
    probe->scan({});
    EXPECT_EQ(call.get(), 30'000);
  }
}

TEST_F(RaceTest, ARaceWithFreeEndsInAFaultAtWorst) {
  limits.memory = 2 << 20;  // So that caches are given back all the time.
  for (int round = 0; round < 8; ++round) {
    replace();
    std::future<Word> writer = probe.spin("write_to_blocks");
    const Fault replacer = fault_of([&] {
      probe.call("replace_blocks", {300});
      probe.release();
    });
    const Fault written = fault_of([&] { writer.get(); });
    if (replacer.reason() != Reason::kLimitExceeded && probe->has_ended()) {
      EXPECT_EQ(written.reason(), Reason::kUseAfterFree) << written.what();
    }
    for (Word size = 16; size < Word{64} * 4096; size += 4096) {
      const Probe witness(*code);
      ASSERT_EQ(witness.call("load", {witness.allocate(size)}), 0);
    }
    probe->terminate(Fault(Reason::kTerminated, "enough"));
  }
}

}  // namespace
}  // namespace cheri_jni::capability::testing
