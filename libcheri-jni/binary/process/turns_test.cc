// How a side waits, against a kernel that is only a function.
#include "libcheri-jni/binary/process/turns.h"

#include "libcheri-jni/arch/spin.h"
#include "libcheri-jni/binary/process/harness_test.h"

namespace cheri_jni::binary::process {
namespace {

cheri_jni_channel turns_channel;
int yields;

int yield_to_nobody() { return ++yields; }

int yield_to_other_side() {
  turns_channel.turn = CHERI_JNI_JVM_TURN;
  return ++yields;
}

int yield_for_a_time_slice() {
  for (const std::uint64_t start = cheri_jni_ticks(); cheri_jni_ticks() - start < 2'000'000;) {
  }
  return yield_to_other_side();
}

bool wait_awake(cheri_jni_waiter& waiter) {
  turns_channel.turn = CHERI_JNI_SANDBOX_TURN;
  yields = 0;
  return cheri_jni_wait_awake(&turns_channel, CHERI_JNI_JVM_TURN, &waiter);
}

// Other channels of this program may have begun a break.
cheri_jni_waiter waiter_that_yields() {
  cheri_jni_waiter waiter = cheri_jni_new_waiter(yield_to_other_side);
  EXPECT_TRUE(eventually([&] { return wait_awake(waiter); }));
  return waiter;
}

TEST(Turns, ANewChannelSleepsAndABusyOneYields) {
  cheri_jni_waiter waiter = cheri_jni_new_waiter(yield_to_other_side);
  EXPECT_FALSE(wait_awake(waiter));
  EXPECT_EQ(yields, 0);
  waiter = waiter_that_yields();
  EXPECT_EQ(yields, 1);
}

TEST(Turns, ASilentPeerIsSoonLeftToTheFutex) {
  cheri_jni_waiter waiter = waiter_that_yields();
  waiter.yield = yield_to_nobody;
  EXPECT_TRUE(eventually([&] { return !wait_awake(waiter) && yields == 0; }));
}

TEST(Turns, SlowYieldsEndEvenThoughTheyBringTheTurn) {
  cheri_jni_waiter waiter = waiter_that_yields();
  waiter.yield = yield_for_a_time_slice;
  int slow_yields = 0;
  while (slow_yields < 100 && wait_awake(waiter)) {
    ++slow_yields;
  }
  EXPECT_LT(slow_yields, 100);
  waiter.yield = yield_to_other_side;
  EXPECT_TRUE(eventually([&] { return wait_awake(waiter); }));
}

}  // namespace
}  // namespace cheri_jni::binary::process
