#include "libcheri-jni/binary/translated/tuner.h"

#include "libcheri-jni/arch/x86_64/translated/guest_test.h"

namespace cheri_jni::binary::translated {
namespace {

class TunerTest : public ::testing::Test {
 protected:
  void sample(int times, bool is_running) {
    while (times-- != 0) {
      tuner.sample(is_running, guest.data);
    }
  }

  bool is_counting() {
    const auto* counter = guest.at<std::uint32_t>(guest.data);
    EXPECT_EQ(guest.call(CODE("xor eax, eax; jz 2f; inc eax; 2: ret")), 0);
    const std::uint32_t before = *counter;
    EXPECT_EQ(guest.call(), 0);
    return *counter != before;
  }

  void translate_much() {
    translator::Bytes code;
    for (const translator::Bytes step = CODE("add rax, [rsp]"); code.size() < 100'000;) {
      code.insert(code.end(), step.begin(), step.end());
    }
    code.push_back(0xc3);
    EXPECT_TRUE(guest.call(code));
  }

  translator::TestGuest guest{translator::Width::kNarrow};
  Tuner tuner{guest.machine};
};

TEST_F(TunerTest, AnIdleGuestIsLeftAloneAndSampledLessOften) {
  const auto period = tuner.period();
  sample(100, false);
  EXPECT_FALSE(is_counting());
  EXPECT_GT(tuner.period(), period);
}

TEST_F(TunerTest, AGuestThatIsStillStartingIsLeftAlone) {
  sample(9, true);
  translate_much();
  sample(1, true);
  EXPECT_FALSE(is_counting());
}

TEST_F(TunerTest, ABusyGuestIsCountedForAWhileAndAgainOnlyForOtherCode) {
  sample(10, true);
  EXPECT_TRUE(is_counting());
  sample(11, true);
  EXPECT_FALSE(is_counting());
  sample(100, true);
  EXPECT_FALSE(is_counting());
  translate_much();
  sample(40, true);
  EXPECT_FALSE(is_counting());
  sample(1, true);
  EXPECT_TRUE(is_counting());
}

}  // namespace
}  // namespace cheri_jni::binary::translated
