#include "libcheri-jni/support/grace_period.h"

#include <gtest/gtest.h>

#include <set>
#include <thread>

namespace cheri_jni {
namespace {

constexpr Place kHere = 0x1000;
constexpr Place kThere = 0x2000;

TEST(GracePeriodTest, LastsUntilEveryThreadInThePlaceHasLeft) {
  Presence first;
  Presence second;
  first.enter(kHere);
  second.enter(kHere);
  GracePeriod grace = GracePeriod::begin();
  EXPECT_TRUE(grace.await(first, kHere));
  EXPECT_TRUE(grace.await(second, kHere));
  first.leave();
  EXPECT_FALSE(grace.is_over());
  second.leave();
  EXPECT_TRUE(grace.is_over());
}

TEST(GracePeriodTest, IgnoresThreadsThatAreElsewhereOrNowhere) {
  Presence elsewhere;
  const Presence nowhere;
  elsewhere.enter(kThere);
  GracePeriod grace = GracePeriod::begin();
  EXPECT_FALSE(grace.await(elsewhere, kHere));
  EXPECT_FALSE(grace.await(nowhere, kHere));
  EXPECT_FALSE(grace.await(nowhere));
  EXPECT_TRUE(grace.is_over());
}

TEST(GracePeriodTest, CanAwaitThreadsWhereverTheyAre) {
  Presence presence;
  presence.enter(kThere);
  GracePeriod grace = GracePeriod::begin();
  EXPECT_TRUE(grace.await(presence));
  EXPECT_TRUE(grace.awaits(kThere));
  EXPECT_FALSE(grace.awaits(kHere));
}

TEST(GracePeriodTest, IsNotProlongedByAThreadThatComesBack) {
  Presence presence;
  presence.enter(kHere);
  GracePeriod grace = GracePeriod::begin();
  grace.await(presence, kHere);
  presence.leave();
  presence.enter(kHere);
  EXPECT_TRUE(grace.is_over());
}

TEST(GracePeriodTest, IsNotEndedByAChangeOfMark) {
  Presence presence;
  presence.enter(kHere | Presence::kMark);
  EXPECT_TRUE(Stay(presence).is_marked());
  GracePeriod grace = GracePeriod::begin();
  EXPECT_TRUE(grace.await(presence, kHere));
  presence.update(kHere);
  EXPECT_FALSE(Stay(presence).is_marked());
  EXPECT_FALSE(grace.is_over());
}

TEST(GracePeriodTest, NoThreadIsInAPlaceThatWasClosedBeforeOneThatIsOver) {
  constexpr Place kLast = 2000;
  Presence presence;
  std::atomic<Place> open = 2;
  std::atomic<Place> freed = 0;
  std::thread user([&] {
    for (Place place = open; place != kLast; place = open) {
      presence.enter(place);
      if (open.load(std::memory_order_relaxed) == place) {
        std::this_thread::yield();
        EXPECT_LT(freed, place);
      }
      presence.leave();
    }
  });
  while (open != kLast) {
    const Place closed = open.fetch_add(2);
    GracePeriod grace = GracePeriod::begin();
    grace.await(presence, closed);
    while (!grace.is_over()) {
      std::this_thread::yield();
    }
    freed = closed;
  }
  user.join();
}

TEST(ThreadRecordsTest, PassesARecordOnOnlyOnceItIsGivenBack) {
  static ThreadRecords<Presence> records;
  Presence& first = records.take();
  Presence& second = records.take();
  EXPECT_NE(&first, &second);
  ThreadRecords<Presence>::give_back(first);
  EXPECT_EQ(&records.take(), &first);
  std::set<Presence*> all;
  records.for_each([&](Presence& each) { all.insert(&each); });
  EXPECT_EQ(all, (std::set{&first, &second}));
}

}  // namespace
}  // namespace cheri_jni
