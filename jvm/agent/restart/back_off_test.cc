#include "jvm/agent/restart/back_off.h"

#include <gtest/gtest.h>

#include "jvm/agent/instance/pointer_map.h"

namespace cheri_jni::agent {
namespace {

using std::chrono::milliseconds;

int first_method, second_method;
jmethodID failing = reinterpret_cast<jmethodID>(&first_method);
jmethodID working = reinterpret_cast<jmethodID>(&second_method);
const BackOff::Clock::time_point kNow = BackOff::Clock::time_point() + std::chrono::hours(1);

TEST(BackOff, PausesDoubleForTheMethodsThatFail) {
  BackOff back_off;
  for (std::uint64_t start = 0; start < BackOff::kFreeStarts; ++start) {
    ASSERT_FALSE(back_off.note_start(failing, kNow));
    ASSERT_EQ(back_off.pause_for(failing, kNow), std::nullopt);
  }
  EXPECT_TRUE(back_off.note_start(failing, kNow));
  EXPECT_EQ(back_off.pause_for(failing, kNow), milliseconds(50));
  EXPECT_EQ(back_off.pause_for(failing, kNow + milliseconds(50)), std::nullopt);
  EXPECT_EQ(back_off.pause_for(working, kNow), std::nullopt);
  EXPECT_FALSE(back_off.note_start(failing, kNow));
  EXPECT_EQ(back_off.pause_for(failing, kNow), milliseconds(100));
  for (int start = 0; start < 100; ++start) {
    back_off.note_start(failing, kNow);
  }
  EXPECT_EQ(back_off.pause_for(failing, kNow), BackOff::kLongestPause);
  back_off.clear();
  EXPECT_FALSE(back_off.is_active());
  EXPECT_EQ(back_off.pause_for(failing, kNow), std::nullopt);
}

TEST(PointerMap, MapsOnlyWhatItWasGivenLast) {
  PointerMap map;
  map.add(100, 1, 1000);
  map.add(200, 50, 2000);
  EXPECT_EQ(map.find(100), 1000U);
  EXPECT_EQ(map.find(101), std::nullopt);
  EXPECT_EQ(map.find(249), 2049U);
  EXPECT_EQ(map.find(250), std::nullopt);
  map.add(240, 20, 3000);
  EXPECT_EQ(map.find(200), std::nullopt);
  EXPECT_EQ(map.find(259), 3019U);
  map.remove_all_to(3005);
  EXPECT_EQ(map.find(240), std::nullopt);
  EXPECT_EQ(map.find(100), 1000U);
}

}  // namespace
}  // namespace cheri_jni::agent
