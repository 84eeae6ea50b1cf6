#include <sys/mman.h>

#include "libcheri-jni/abi/pointer.h"
#include "libcheri-jni/capability/testing/sandbox.h"

namespace cheri_jni::capability::testing {
namespace {

using ScanTest = ProbeTest;

TEST_F(ScanTest, FindsHandlesInGlobalsAndLiveBlocks) {
  const Word block = probe.allocate(16);
  const Word freed = probe.allocate(16);
  probe.call("store_word", {probe.global("scratch") + 56, kHandle});
  probe.call("store_word", {block + 8, kHandle + 16});
  probe.call("store_word", {freed, kHandle + 32});
  probe.free(freed);
  const std::vector<Word> candidates = {kHandle + 32, kHandle, kHandle + 1, kHandle + 16, kHandle - 1};
  EXPECT_EQ(probe->scan(candidates), (std::vector{false, true, false, true, false}));
  EXPECT_EQ(probe.call("load_word", {block + 8}), kHandle + 16);
}

TEST_F(ScanTest, PointersMatchOnSlotAndGeneration) {
  std::array<int, 4> values{};
  const Word loan = probe.lend(bytes_of(values), integers(4));
  const auto is_found_from = [&](Word word) {
    probe.call("store_word", {probe.global("scratch"), word});
    return probe.mentions(loan);
  };
  EXPECT_TRUE(is_found_from(loan + 16));
  EXPECT_TRUE(is_found_from(loan - 4));
  EXPECT_FALSE(is_found_from(loan - (Word{1} << abi::kStepShift)));
  EXPECT_FALSE(is_found_from(loan + (Word{100} << abi::kPointers.slot_shift)));
  EXPECT_TRUE(is_found_from(probe.operate(CHERI_JNI_NARROW, loan + 4, 4, 15)));
  EXPECT_FALSE(is_found_from(0));
}

TEST_F(ScanTest, ReadsOnlyPagesThatWereTouched) {
  constexpr std::size_t kSize = 1 << 30;
  const Word block = probe.allocate(kSize);
  probe.call("store_word", {block + kSize - 8, kHandle});
  EXPECT_TRUE(probe.mentions(kHandle));
  std::vector<unsigned char> resident(kSize / 4096);
  ASSERT_EQ(mincore(probe.share(block, kSize).bytes.unchecked().data(), kSize, resident.data()), 0);
  EXPECT_EQ(std::count(resident.begin(), resident.end(), 1), 1);
}

TEST_F(ScanTest, FindsWhatACallInTheHostHolds) {
  const auto scan_elsewhere = [&](Word candidate) {
    return std::async(std::launch::async, [&] { return probe.mentions(candidate); }).get();
  };
  probe.call("with_local", {}, [&](Guest& guest, Word local) {
    EXPECT_FALSE(scan_elsewhere(kHandle + 48));
    const Word handle = kHandle + 48;
    guest.write(GuestPointer(local + 8), std::as_bytes(std::span(&handle, 1)));
    EXPECT_TRUE(scan_elsewhere(handle));
    Probe(*code).inside([&](Guest&) { probe.inside([&](Guest&) { EXPECT_TRUE(scan_elsewhere(handle)); }); });
    return Word{0};
  });
  EXPECT_FALSE(probe.mentions(kHandle + 48));
  probe.call("host", {CHERI_JNI_ENV_FUNCTION, kHandle}, [&](Guest& guest, Word) {
    EXPECT_TRUE(scan_elsewhere(kHandle));
    EXPECT_TRUE(scan_elsewhere(guest.lend_copy(integers(1)).pointer));
    return Word{0};
  });
}

TEST_F(ScanTest, FindsWhatARunningThreadHoldsAndLetsItGoOn) {
  std::future<Word> in_register = probe.spin("spin_holding", kHandle);
  std::future<Word> moving = probe.spin("juggle", kHandle + 16);
  std::future<Word> copying = probe.spin("spin_in_memmove", probe.allocate(64 << 10), 64 << 10);
  std::future<Word> crossing = probe.spin("spin_in_host_calls");
  const std::vector<Word> candidates = {kHandle, kHandle + 16, kHandle + 0x1000};
  for (int round = 0; round < 50; ++round) {
    EXPECT_EQ(probe->scan(candidates), (std::vector{true, true, false}));
    std::this_thread::yield();
  }
  probe.release();
  EXPECT_EQ(in_register.get(), kHandle);
  for (std::future<Word>* call : {&moving, &copying, &crossing}) {
    call->get();
  }
}

TEST_F(ScanTest, RacesWithCallsThreadExitsAndTermination) {
  std::atomic<bool> is_done = false;
  std::atomic<int> steps = 0;  // A scan for each at most, or scans would starve the calls.
  const auto step = [&] {
    ++steps;
    steps.notify_one();
  };
  std::thread scanner([&] {
    for (int seen = steps; !is_done; seen = steps) {
      probe.mentions(kHandle);
      steps.wait(seen);
    }
  });
  const auto nest = [&](Guest&, Word) { return probe.call("churn", {10, 100}); };
  for (int round = 0; round < 100; ++round) {
    std::thread([&] {
      for (int call = 0; call < 20; ++call) {
        step();
        EXPECT_EQ(probe.call("with_local", {}, nest), 11);
      }
    }).join();
  }
  std::future<Word> loop = probe.spin("spin_holding");
  step();
  probe->terminate(Fault(Reason::kTerminated, "enough"));
  expect_fault(Reason::kTerminated, "enough", [&] { loop.get(); });
  is_done = true;
  step();
  scanner.join();
}

}  // namespace
}  // namespace cheri_jni::capability::testing
