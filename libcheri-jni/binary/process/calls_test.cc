#include <bit>
#include <set>

#include "libcheri-jni/binary/process/harness_test.h"

namespace cheri_jni::binary::process {
namespace {

using Calls = ProcessTest;

TEST_F(Calls, PassRegistersAndStackWords) {
  start("threads");
  const std::array<Word, 3> stack{7, 8, 9};
  const abi::Arguments arguments{
      {1, 2, 3, 4, 5, 6}, {std::bit_cast<Word>(0.5), std::bit_cast<std::uint32_t>(0.25F)}, stack.data(), stack.size()};
  EXPECT_EQ(instance->call(entry("mix"), arguments, *this).floating, 285.75);
  EXPECT_EQ(calls_begun, 0);
}

TEST_F(Calls, NestOnOneThread) {
  start("threads");
  const Word thread = call("thread_id");
  on_host_call = [&](Guest&, Word depth) {
    EXPECT_EQ(call("thread_id"), thread);
    return depth == 0 ? 0 : depth + call("call_host", depth - 1);
  };
  EXPECT_EQ(call("call_host", 50), 50U * 51 / 2);
}

TEST_F(Calls, RunInParallel) {
  start("threads");
  std::atomic<int> inside = 0;
  on_host_call = [&](Guest&, Word argument) {
    ++inside;
    EXPECT_TRUE(eventually([&] { return inside >= 16; }));
    return 2 * argument;
  };
  std::vector<std::jthread> threads(16);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (Word i = 0; i < 100; ++i) {
        ASSERT_EQ(call("call_host", i), 2 * i);
      }
    });
  }
}

TEST_F(Calls, AThreadsChannelEndsWithIt) {
  start("threads");
  const Word process = process_id();
  std::set<Word> seen;
  for (int i = 0; i < 50; ++i) {
    std::thread([&] { seen.insert(call("thread_id")); }).join();
  }
  EXPECT_EQ(seen.size(), 50U);
  EXPECT_TRUE(eventually([&] { return status_field(process, "Threads") == "2"; }));
}

TEST_F(Calls, TheLibrarysThreadsAreServedUntilTheyEnd) {
  start("threads");
  const std::thread::id caller = std::this_thread::get_id();
  on_host_call = [&](Guest&, Word argument) {
    EXPECT_NE(std::this_thread::get_id(), caller);
    return call("add", argument, 1);
  };
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(call("call_host_on_threads", 20), 210U);
    EXPECT_EQ(adopted_threads, 0);
  }
}

TEST_F(Calls, TheSandboxsThreadHasTheCallersName) {
  start("threads");
  std::thread([&] {
    pthread_setname_np(pthread_self(), "caller");
    const Word name = call("thread_name");
    EXPECT_STREQ(reinterpret_cast<const char*>(&name), "caller");
  }).join();
}

TEST_F(Calls, ACallerWithNoThreadFailsAlone) {
  start("threads");
  const Word addresses = call("use_up_addresses");
  const EntryPoint add = entry("add");
  std::thread([&] {
    // More often than there are channels, none of which may stay taken.
    for (int attempt = 0; attempt < 3100; ++attempt) {
      const Fault fault = fault_of([&] { instance->call(add, {}, *this); });
      ASSERT_THAT(fault, IsFault(Reason::kLimitExceeded, "cannot start one for it"));
      ASSERT_FALSE(fault.ends_instance());
    }
  }).join();
  call("give_back_addresses", addresses);
  std::thread([&] { EXPECT_EQ(call("add", 2, 3), 5U); }).join();
}

TEST_F(Calls, ALibraryThreadThatCannotBeServedFailsToAttach) {
  start("threads");
  const std::string log = log_of([&] {
    refuses_threads = true;
    EXPECT_EQ(call("count_refused_threads", 3, 0), 3U);
    refuses_threads = false;
    EXPECT_EQ(call("count_refused_threads", 3, 0), 0U);
  });
  EXPECT_THAT(log, HasSubstr("could not attach a thread"));
}

TEST_F(Calls, LibraryThreadsBeyondTheChannelsFailToAttachButCanUseShadowCopies) {
  start("threads");
  std::array<std::byte, 16> buffer{std::byte{7}};
  const Word shadow = lend_buffer(buffer);
  EXPECT_THAT(log_of([&] { EXPECT_EQ(call("count_refused_threads", 1026, shadow), 2U * 7); }),
              HasSubstr("could not attach a thread"));
}

TEST_F(Calls, AFaultOnALibraryThreadEndsTheCallThatWaitsForIt) {
  start("threads");
  on_host_call = [](Guest&, Word) -> Word { throw Fault(Reason::kJniMisuse, "not attached"); };
  EXPECT_THAT(fault_in("call_host_on_threads", 1), IsFault(Reason::kTerminated, "another call faulted: not attached"));
  expect_recovery();
}

TEST_F(Calls, AFaultOfTheHostHasTheSandboxsFrames) {
  start("threads");
  on_host_call = [](Guest&, Word) -> Word { throw Fault(Reason::kInvalidHandle, "forged"); };
  const Fault fault = fault_in("call_host", 0);
  EXPECT_THAT(fault, IsFault(Reason::kInvalidHandle, "forged"));
  EXPECT_THAT(functions_of(fault), Contains("call_host"));
  EXPECT_EQ(calls_begun, 0);
  expect_recovery();
}

TEST_F(Calls, AFaultInANestedCallEndsTheOuterOne) {
  start("threads");
  on_host_call = [&](Guest&, Word) { return Word{fault_in("peek", 0).reason() == Reason::kNullPointer}; };
  EXPECT_THAT(fault_in("call_host", 0), IsFault(Reason::kNullPointer, "SIGSEGV"));
  expect_recovery();
}

TEST_F(Calls, AnIdleSandboxDoesNotRun) {
  start("threads");
  const Word thread = call("thread_id");
  // The call's number, then the futex's address, operation, value and time limit.
  std::array<std::string, 5> waiting;
  ASSERT_TRUE(eventually([&] {
    std::ifstream state(text("/proc/", thread, "/syscall"));
    std::ranges::for_each(waiting, [&](std::string& word) { state >> word; });
    return waiting[0] == text(SYS_futex);
  }));
  EXPECT_EQ(waiting[4], "0x0");
}

TEST_F(Calls, TheApplicationIsAskedOnTheCallingThread) {
  start("threads");
  std::atomic<std::thread::id> asked;
  decide_requests([&](const Request& request) {
    asked = std::this_thread::get_id();
    return !request.target.ends_with("/refused");
  });
  EXPECT_EQ(call("can_create", lend_path("refused")), 0U);
  EXPECT_EQ(asked, std::this_thread::get_id());
  EXPECT_EQ(call("can_create_on_thread", lend_path("refused")), 0U);
  EXPECT_NE(asked, std::this_thread::get_id());
  EXPECT_FALSE(std::filesystem::exists(scratch + "/refused"));
  EXPECT_EQ(call("can_create", lend_path("first")), 1U);
  EXPECT_EQ(call("can_create_on_thread", lend_path("second")), 1U);
}

// The library's system call races with the calling thread's getting ready for it.
TEST_F(Calls, TheApplicationIsAskedOnTheCallingThreadHoweverSoon) {
  start("threads");
  cpu_set_t before;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_getaffinity(0, sizeof before, &before), 0);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  restart();
  const Word path = lend_path("file");
  decide_requests(
      [caller = std::this_thread::get_id()](const Request&) { return std::this_thread::get_id() != caller; });
  Word permitted = 0;
  for (int round = 0; round < 300; ++round) {
    permitted += call("can_create", path);
  }
  EXPECT_EQ(permitted, 0U);
  sched_setaffinity(0, sizeof before, &before);
}

TEST_F(Calls, TheApplicationCannotCallAThreadThatWaitsForItsAnswer) {
  start("threads");
  const Word path = lend_path("file");
  decide_requests([&](const Request&) {
    EXPECT_THAT(fault_in("add", 1, 2), IsFault(Reason::kAccessDenied, "while it was deciding"));
    return false;
  });
  EXPECT_THAT(fault_in("can_create", path), IsFault(Reason::kTerminated, "while it was deciding"));
  decide_requests(nullptr);
  expect_recovery();
}

}  // namespace
}  // namespace cheri_jni::binary::process
