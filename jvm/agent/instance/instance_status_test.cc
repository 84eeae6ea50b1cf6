#include "jvm/agent/instance/instance_status.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

namespace cheri_jni::agent {
namespace {

using ::testing::HasSubstr;

class TwoInstances final : public Authority {
 public:
  TwoInstances() {
    policy_.name = "sum";
    policy_.limits.instances = 2;
  }
  [[nodiscard]] const Policy& policy() const override { return policy_; }
  [[nodiscard]] bool is_learning() const override { return false; }
  bool learn_or_deny(const Request& /*request*/) override { return false; }

 private:
  Policy policy_;
};

class InstanceStatusTest : public ::testing::Test {
 protected:
  void SetUp() override { ::testing::internal::CaptureStderr(); }
  void TearDown() override { logged(); }

  static std::string logged_and_resume() {
    std::string output = logged();
    ::testing::internal::CaptureStderr();
    return output;
  }

  [[nodiscard]] std::int64_t figure(Figure which) const {
    Figures figures{};
    sandbox_.statistics.add_to(figures);
    return figures[which];
  }

  TwoInstances authority_;
  Domain domain_{"", nullptr};
  SandboxBase sandbox_{domain_, authority_, SandboxBase::Origin::kAnnotation, 0};
  InstanceStatus status_{sandbox_};
  const Fault fault_{Reason::kAbort, "it aborted"};

 private:
  static std::string logged() { return ::testing::internal::GetCapturedStderr(); }
};

TEST_F(InstanceStatusTest, AFaultThatManyCallsSeeIsCountedAndLoggedOnce) {
  status_.fail_in_call(fault_);
  status_.fail_in_call(Fault(Reason::kTerminated, "another call faulted"));
  status_.fail_between_calls(fault_);
  EXPECT_TRUE(status_.is_closed());
  EXPECT_EQ(figure(kFaults), 1);
  EXPECT_EQ(figure(kResets), 1);
  EXPECT_EQ(std::ranges::count(logged_and_resume(), '\n'), 1);
  EXPECT_EQ(status_.take_unthrown_fault(), nullptr);
}

TEST_F(InstanceStatusTest, AFaultBetweenCallsIsKeptForOneCall) {
  status_.fail_between_calls(fault_);
  const std::unique_ptr<Fault> kept = status_.take_unthrown_fault();
  ASSERT_NE(kept, nullptr);
  EXPECT_EQ(kept->reason(), Reason::kAbort);
  EXPECT_STREQ(kept->what(), "failed between calls, and lost its state: it aborted");
  EXPECT_EQ(status_.take_unthrown_fault(), nullptr);
}

TEST_F(InstanceStatusTest, AFaultThatACallThrowsAfterAllIsNotThrownAgain) {
  status_.fail_between_calls(fault_);
  status_.fail_in_call(fault_);
  EXPECT_EQ(status_.take_unthrown_fault(), nullptr);
}

TEST_F(InstanceStatusTest, AResetIsNoFaultAndClosesTheFastPaths) {
  const std::uint64_t version = sandbox_.fast_path_version;
  status_.reset();
  status_.reset();
  EXPECT_NE(sandbox_.fast_path_version, version);
  EXPECT_EQ(figure(kFaults), 0);
  EXPECT_EQ(figure(kResets), 1);
  EXPECT_EQ(logged_and_resume(), "");
}

TEST_F(InstanceStatusTest, AFaultInAnExitHandlerPromisesNoRestart) {
  status_.is_ending_normally = true;
  status_.fail_in_call(fault_);
  EXPECT_THAT(logged_and_resume(), HasSubstr("did not end cleanly"));
}

TEST_F(InstanceStatusTest, NoMoreInstancesAreAdmittedThanThePolicyAllows) {
  InstanceLimit& limit = sandbox_.instance_limit;
  EXPECT_TRUE(limit.admit());
  EXPECT_TRUE(limit.admit());
  EXPECT_FALSE(limit.admit());
  EXPECT_EQ(limit.count(), 2);
  limit.release();
  EXPECT_TRUE(limit.admit());
}

}  // namespace
}  // namespace cheri_jni::agent
