#include "libcheri-jni/process/harness_test.h"

namespace cheri_jni::process {
namespace {

using ::testing::ElementsAre;

class Endings : public ProcessTest {
 protected:
  void SetUp() override {
    start("endings");
    call("arm", lend_path("file"));
    on_host_call = [this](Guest&, Word step) { return steps.emplace_back(step); };
  }

  std::string written() { return {std::istreambuf_iterator(std::ifstream(scratch + "/file").rdbuf()), {}}; }

  std::vector<Word> steps;
};

TEST_F(Endings, FinishingRunsHandlersInOrderAndFlushes) {
  EXPECT_EQ(written(), "");
  instance->finish(*this);
  EXPECT_THAT(steps, ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(written(), "unflushed");
  EXPECT_FALSE(instance->has_ended());
}

TEST_F(Endings, TheLibrarysOwnExitDoesTheSame) {
  EXPECT_THAT(fault_in("call_exit", 0), IsFault(Reason::kExit, "exit(0)"));
  EXPECT_THAT(steps, ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(written(), "unflushed");
}

TEST_F(Endings, AHandlerThatFailsIsAFault) {
  call("arm_failure");
  EXPECT_THAT(fault_of([&] { instance->finish(*this); }), IsFault(Reason::kExit, "exit(3)"));
}

TEST_F(Endings, AnExitInANestedCallIsAFault) {
  on_host_call = [&](Guest&, Word step) { return step == 1 ? call("call_exit", 0) : 0; };
  EXPECT_THAT(fault_of([&] { instance->finish(*this); }), IsFault(Reason::kExit, "exit(0)"));
}

}  // namespace
}  // namespace cheri_jni::process
