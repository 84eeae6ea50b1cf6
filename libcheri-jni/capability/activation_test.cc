#include <pthread.h>

#include <bit>

#include "libcheri-jni/capability/testing/sandbox.h"

namespace cheri_jni::capability::testing {
namespace {

using CallTest = ProbeTest;

void on_stack_of(std::size_t size, std::function<void()> action) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, size);
  pthread_t thread{};
  const auto run = [](void* argument) -> void* {
    (*static_cast<std::function<void()>*>(argument))();
    return nullptr;
  };
  ASSERT_EQ(pthread_create(&thread, &attributes, run, &action), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST_F(CallTest, PassesRegisterFloatAndStackArguments) {
  const std::array<Word, 4> stack{7, 8, 9, 10};
  for (const std::size_t words : {3, 4}) {
    const abi::Arguments arguments{{1, 2, 3, 4, 5, 6}, {std::bit_cast<Word>(0.5)}, stack.data(), words};
    ScriptedHost host;
    EXPECT_EQ(probe->call(probe.function("mix", "dlllllldlll"), arguments, host).floating, 285.5);
  }
}

TEST_F(CallTest, InstancesHaveTheirOwnState) {
  const Probe other(*code);
  EXPECT_EQ(probe.call("count"), 8);
  EXPECT_EQ(probe.call("count"), 9);
  EXPECT_EQ(other.call("count"), 8);
  EXPECT_EQ(other.call("load", {other.global("constructed")}), 1);
}

TEST_F(CallTest, EndFollowsBeginWhateverHappens) {
  ScriptedHost host;
  probe.call(host, "count");
  expect_end(Reason::kArithmetic, "division by zero", [&] { probe.call(host, "divide", {1, 0}); });
  host.on_begin = [](Guest&) { throw Fault(Reason::kJniMisuse, "refused"); };
  expect_end(Reason::kJniMisuse, "refused", [&] { probe.call(host, "trap"); });
  EXPECT_EQ(host.begins, 3);
  EXPECT_EQ(host.ends, 3);
}

TEST_F(CallTest, AnyExceptionOfTheHostsGetsThrough) {
  EXPECT_THROW(probe.call("with_local", {}, [](Guest&, Word) -> Word { throw SetupError("no"); }), SetupError);
  EXPECT_TRUE(probe->has_ended());
}

TEST_F(CallTest, LaterCallsOfAFaultedInstanceThrow) {
  fault_of([&] { probe.call("divide", {1, 0}); });
  EXPECT_FALSE(probe->recycle());
  expect_end(Reason::kTerminated, "ended because another call faulted: division by zero", [&] { probe.call("count"); });
}

TEST_F(CallTest, ANestedCallSharesItsInstancesLocals) {
  const Probe between(*code);
  const auto through_another_instance = [&](Guest&, Word outer) {
    return between.call("with_local", {}, [&](Guest&, Word) {
      EXPECT_EQ(probe.call("with_local", {},
                           [&](Guest&, Word inner) {
                             EXPECT_NE(inner, outer);
                             probe.call("store", {inner, 1});
                             return probe.call("store", {outer, probe.call("load", {outer}) + 100});
                           }),
                1);
      return Word{0};
    });
  };
  EXPECT_EQ(probe.call("with_local", {}, through_another_instance), 111);
}

TEST_F(CallTest, AnotherInstanceCannotNameLocalsAndItsFaultStopsAtItsOwnCall) {
  const Probe other(*code);
  const auto attack = [&](Guest&, Word local) {
    // Which one depends on whether its own table has ever had a local in that slot.
    const Reason reason = fault_of([&] { other.call("store", {local, 99}); }).reason();
    EXPECT_TRUE(reason == Reason::kInvalidPointer || reason == Reason::kUseAfterFree);
    return Word{0};
  };
  EXPECT_EQ(probe.call("with_local", {}, attack), 11);
  EXPECT_TRUE(other->has_ended());
  EXPECT_FALSE(probe->has_ended());
}

TEST_F(CallTest, ANestedFaultEndsTheOuterCallOnceTheHostReturns) {
  bool host_finished = false;
  expect_end(Reason::kTerminated, "ended because another call faulted: division by zero", [&] {
    probe.call("with_local", {}, [&](Guest&, Word) {
      expect_fault(Reason::kArithmetic, "division by zero", [&] { probe.call("divide", {1, 0}); });
      host_finished = true;
      return Word{0};
    });
  });
  EXPECT_TRUE(host_finished);
}

TEST_F(CallTest, AFaultedCallsLocalsMeanNothingToTheNextInstance) {
  Word abandoned = 0;
  expect_end(Reason::kJniMisuse, "stop", [&] {
    probe.call("with_local", {}, [&](Guest&, Word local) -> Word {
      abandoned = local;
      throw Fault(Reason::kJniMisuse, "stop");
    });
  });
  EXPECT_EQ(fault_of([&] { probe.call("load", {abandoned}); }).reason(), Reason::kInvalidPointer);
}

TEST_F(CallTest, NestsThroughManyInstances) {
  const std::function<Word(int)> descend = [&](int depth) {
    return Probe(*code).call("with_local", {}, [&](Guest& guest, Word local) {
      const auto below = static_cast<std::uint32_t>(depth == 0 ? 0 : descend(depth - 1) + 1);
      guest.write(GuestPointer(local), std::as_bytes(std::span(&below, 1)));
      return Word{0};
    });
  };
  EXPECT_EQ(descend(50), 50);
  EXPECT_EQ(descend(50), 50);
}

TEST_F(CallTest, StackOverflowsAtTheLimit) {
  EXPECT_EQ(probe.call("recurse", {20'000}), 20'000);
  expect_end(Reason::kStackOverflow, "stack overflow", [&] { probe.call("recurse", {~Word{0}}); });
  limits.stack = 64 << 10;
  replace();
  const auto ignore = [](Guest&, Word) { return Word{0}; };
  probe.call("use_stack", {60 << 10}, ignore);
  expect_end(Reason::kStackOverflow, "stack overflow", [&] { probe.call("use_stack", {65 << 10}, ignore); });
  expect_end(Reason::kStackOverflow, "stack overflow", [&] { probe.call("recurse", {20'000}); });
}

TEST_F(CallTest, RecursionThroughTheHostOverflowsCleanly) {
  const ScriptedHost::Callback again = [&](Guest&, Word) { return probe.call("with_local", {}, again); };
  on_stack_of(1 << 20, [&] {
    EXPECT_EQ(fault_of([&] { probe.call("with_local", {}, again); }).reason(), Reason::kStackOverflow);
  });
}

TEST_F(CallTest, WorksOnASmallThreadAndRefusesATinyOne) {
  if (kIsSanitized) {
    GTEST_SKIP() << "Sanitizers enlarge stacks.";
  }
  on_stack_of(256 << 10, [&] {
    EXPECT_EQ(probe.call("recurse", {1000}), 1000);
    expect_end(Reason::kStackOverflow, "stack overflow", [&] { probe.call("recurse", {~Word{0}}); });
  });
  on_stack_of(48 << 10, [&] {
    expect_fault(Reason::kStackOverflow, "stack overflow: a call needs 160 KiB of this thread's stack to be free",
                 [&] { probe.call("count"); });
  });
}

}  // namespace
}  // namespace cheri_jni::capability::testing
