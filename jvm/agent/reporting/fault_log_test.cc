#include "jvm/agent/reporting/fault_log.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

namespace cheri_jni::agent {
namespace {

using std::chrono::minutes;
using ::testing::HasSubstr;

class FaultLogTest : public ::testing::Test {
 protected:
  std::string write(int times, minutes when) {
    ::testing::internal::CaptureStderr();
    for (int time = 0; time < times; ++time) {
      log_.write(FaultLog::Occasion::kInCall, fault_, FaultLog::Clock::time_point(when));
    }
    return ::testing::internal::GetCapturedStderr();
  }

  static std::ptrdiff_t lines_in(const std::string& output) { return std::ranges::count(output, '\n'); }

  FaultLog log_{"sum"};
  Fault fault_{Reason::kAbort, "it aborted"};
};

TEST_F(FaultLogTest, ALineNamesTheSandboxTheCauseAndTheFrames) {
  fault_.set_frames({{"abort", "libc", 0}, {"add", "sum.c", 12}});
  EXPECT_EQ(write(1, minutes(0)),
            "cheri-jni: sandbox \"sum\" failed, and restarts with its state lost: it aborted; at abort(libc) < "
            "add(sum.c:12)\n");
}

TEST_F(FaultLogTest, ASandboxCannotForgeALine) {
  fault_ = Fault(Reason::kAbort, "one\ntwo");
  fault_.set_frames({{"three\n", "four\n", 1}});
  EXPECT_EQ(lines_in(write(1, minutes(0))), 1);
}

TEST_F(FaultLogTest, AFloodIsCutOffAndThenCounted) {
  EXPECT_EQ(lines_in(write(100, minutes(0))), 100);
  EXPECT_EQ(write(50, minutes(0)),
            "cheri-jni: sandbox \"sum\" fails so often that only one fault a minute is logged.\n");
  const std::string later = write(1, minutes(1));
  EXPECT_THAT(later, HasSubstr("had 50 more faults that were not logged"));
  EXPECT_THAT(later, HasSubstr("it aborted"));
  EXPECT_THAT(write(1, minutes(1)), ::testing::Not(HasSubstr("it aborted")));
}

TEST_F(FaultLogTest, QuietTimeRestoresTheBudgetAndNoMore) {
  write(100, minutes(0));
  EXPECT_EQ(lines_in(write(500, minutes(10'000))), 100 + 1);
}

}  // namespace
}  // namespace cheri_jni::agent
