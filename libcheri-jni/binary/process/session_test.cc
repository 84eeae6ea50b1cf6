#include <sys/wait.h>

#include <csignal>

#include "libcheri-jni/binary/process/harness_test.h"
#include "libcheri-jni/system/descriptors/retired_numbers.h"

namespace cheri_jni::binary::process {
namespace {

class Sessions : public ProcessTest {
 protected:
  // Has three threads spin in the sandbox, runs `stop`, and gives what they threw.
  std::vector<Fault> stop_spinning_threads(const std::function<void()>& stop) {
    std::atomic<std::size_t> inside = 0;
    on_host_call = [&](Guest&, Word) { return Word{++inside}; };
    std::vector<Fault> faults(3, Fault(Reason::kUnavailable, "none"));
    std::vector<std::jthread> threads;
    threads.reserve(faults.size());
    for (Fault& fault : faults) {
      threads.emplace_back([&] { fault = fault_in("spin_for_ever"); });
    }
    EXPECT_TRUE(eventually([&] { return inside == faults.size(); }));
    stop();
    threads.clear();
    return faults;
  }

  std::string create_temporary_file() {
    const GuestPointer name(call("create_temporary_file"));
    std::string path;
    with_guest([&](Guest& guest) { path = guest.read_string(name, 4096).value_or(""); });
    return path;
  }
};

std::size_t count_entries(const char* directory) {
  return static_cast<std::size_t>(std::distance(std::filesystem::directory_iterator(directory), {}));
}

TEST_F(Sessions, AKillReachesEveryThreadInside) {
  start("crashes");
  const auto process = static_cast<pid_t>(process_id());
  EXPECT_THAT(stop_spinning_threads([&] { kill(process, SIGKILL); }),
              ::testing::Each(IsFault(Reason::kCrash, "died of SIGKILL")));
  expect_recovery();
}

TEST_F(Sessions, ATimeoutSaysWhereEachThreadWas) {
  start("crashes");
  for (const Fault& fault : stop_spinning_threads([&] { instance->terminate({Reason::kTimeout, "too slow"}); })) {
    EXPECT_THAT(fault, IsFault(Reason::kTimeout, "too slow"));
    EXPECT_THAT(functions_of(fault), Contains("spin_for_ever"));
  }
  expect_recovery();
}

TEST_F(Sessions, AStoppedProcessIsTerminatedToo) {
  start("crashes");
  const auto process = static_cast<pid_t>(process_id());
  const auto stop = [&] {
    kill(process, SIGSTOP);
    instance->terminate({Reason::kTimeout, "too slow"});
  };
  EXPECT_THAT(stop_spinning_threads(stop), ::testing::Each(IsFault(Reason::kTimeout, "too slow")));
  expect_recovery();
  EXPECT_FALSE(is_running(process));
}

TEST_F(Sessions, TerminatingBeforeTheStartHolds) {
  load_path(test_library("crashes"));
  instance = code->instantiate(*this, nullptr);
  instance->terminate({Reason::kTerminated, "early"});
  EXPECT_THAT(fault_of([&] { instance->start(*this); }), IsFault(Reason::kTerminated, "early"));
  expect_recovery();
}

TEST_F(Sessions, ASuccessorFindsFileLocksFree) {
  start("crashes");
  for (int round = 0; round < 10; ++round) {
    ASSERT_EQ(call("lock_file", lend_path("lock")), 1U);
    instance->terminate({Reason::kTerminated, "again"});
    const std::unique_ptr<Instance> predecessor = std::exchange(instance, code->instantiate(*this, instance.get()));
    instance->start(*this);
  }
}

TEST_F(Sessions, OldPointersNameNothing) {
  start("crashes");
  std::vector<Word> old_pointers;
  for (int generation = 0; generation < 3; ++generation) {
    const std::vector<Word> pointers{call("allocate", 100), call("allocate", 64 << 20), lend(bytes_terms(64)).pointer};
    EXPECT_EQ(instance->classify(pointers[0]), Address::kOwn);
    old_pointers.insert(old_pointers.end(), pointers.begin(), pointers.end());
    restart();
  }
  for (const Word pointer : old_pointers) {
    EXPECT_EQ(instance->classify(pointer), Address::kStale);
    const Fault fault = fault_in("release", pointer);
    EXPECT_THAT(fault, IsFault(Reason::kUseAfterFree, "from before the sandbox was restarted"));
    EXPECT_TRUE(fault.ends_instance());  // It may have held a lock.
    restart();
  }
}

TEST_F(Sessions, APinnedBlockIsNotUsedAgain) {
  start("crashes");
  const Word block = call("allocate_unzeroed", 100);
  call("release", block);
  ASSERT_EQ(call("allocate_unzeroed", 100), block);
  ASSERT_TRUE(instance->pin(block));
  call("release", block);
  EXPECT_NE(call("allocate_unzeroed", 100), block);
}

TEST_F(Sessions, AKilledForkServerIsReplaced) {
  start("crashes");
  const Word process = process_id();
  kill(std::stoi(status_field(process, "PPid")), SIGKILL);
  ASSERT_TRUE(eventually([&] { return !reports().empty() && !is_running(process); }));
  EXPECT_THAT(reports()[0], IsFault(Reason::kCrash, "SIGKILL"));
  expect_recovery();
}

TEST_F(Sessions, TheThreadThatLoadedTheClassMayEnd) {
  Word loader = 0;
  std::thread([&] {
    loader = gettid();
    start("crashes");
  }).join();
  ASSERT_TRUE(eventually([&] { return status_field(loader, "State").empty(); }));
  EXPECT_EQ(call("add", 2, 3), 5U);
}

TEST_F(Sessions, RestartsLeaveNothingBehind) {
  start("crashes");
  const Word server = std::stoul(status_field(process_id(), "PPid"));
  instance.reset();
  system_calls::release_retired_numbers(&configuration->authority(sandbox_name));
  const std::size_t descriptors = count_entries("/proc/self/fd");
  for (int round = 0; round < 20; ++round) {
    restart();
    const std::string file = create_temporary_file();
    ASSERT_TRUE(std::filesystem::exists(file));
    const Word process = process_id();
    fault_in("call_abort");
    instance.reset();
    EXPECT_FALSE(std::filesystem::exists(file));
    EXPECT_TRUE(eventually([&] { return status_field(process, "State").empty(); }));
  }
  system_calls::release_retired_numbers(&configuration->authority(sandbox_name));  // Those of the temporary files.
  EXPECT_EQ(count_entries("/proc/self/fd"), descriptors);
  std::ifstream maps("/proc/self/maps");
  EXPECT_THAT(std::string(std::istreambuf_iterator(maps), {}), ::testing::Not(HasSubstr("memfd:cheri-jni ")));
  code.reset();
  EXPECT_EQ(status_field(server, "State"), "");
}

}  // namespace
}  // namespace cheri_jni::binary::process
