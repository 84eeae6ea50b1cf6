#include <sys/resource.h>

#include "libcheri-jni/binary/process/harness_test.h"
#include "libcheri-jni/support/descriptor.h"

namespace cheri_jni::binary::process {
namespace {

using ::testing::ElementsAre;

class Endings : public ProcessTest {
 protected:
  void SetUp() override {
    start("endings");
    call("arm", lend_path("file"));
    on_host_call = [this](Guest&, Word step) {
      // A thread's destructor stays in progress until finishing has begun, and has either waited or overtaken it.
      EXPECT_TRUE(eventually([&] {
        return step != 0 || !steps().empty() ||
               (finisher_ != 0 && is_in_system_call(finisher_, is_translated ? SYS_futex : SYS_clock_nanosleep));
      }));
      const std::lock_guard lock(mutex_);
      return steps_.emplace_back(step);
    };
  }

  void finish_on_this_thread() {
    finisher_ = call("thread_id");
    instance->finish(*this);
  }

  std::vector<Word> steps() {
    const std::lock_guard lock(mutex_);
    return steps_;
  }

 private:
  std::mutex mutex_;  // The guest orders the threads that add steps, which ThreadSanitizer cannot see.
  std::vector<Word> steps_;
  std::atomic<Word> finisher_ = 0;
};

TEST_F(Endings, FinishingRunsHandlersInOrderAndFlushes) {
  EXPECT_EQ(read_file("file"), "");
  instance->finish(*this);
  EXPECT_THAT(steps(), ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(read_file("file"), "unflushed");
  EXPECT_FALSE(instance->has_ended());
}

TEST_F(Endings, ThreadsThatHaveEndedComeFirst) {
  std::thread([&] { call("arm_thread"); }).join();
  finish_on_this_thread();
  EXPECT_THAT(steps(), ElementsAre(0, 1, 2, 3, 4));
}

TEST_F(Endings, AThreadCanEndEarly) {
  call("arm_thread");
  code->end_thread_early();
  std::thread([&] { finish_on_this_thread(); }).join();
  EXPECT_THAT(steps(), ElementsAre(0, 1, 2, 3, 4));
}

TEST_F(Endings, TheLibrarysOwnExitDoesTheSame) {
  EXPECT_THAT(fault_in("call_exit", 0), IsFault(Reason::kExit, "exit(0)"));
  EXPECT_THAT(steps(), ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(read_file("file"), "unflushed");
}

TEST_F(Endings, AHandlerThatFailsIsAFault) {
  call("arm_failure");
  EXPECT_THAT(fault_of([&] { instance->finish(*this); }), IsFault(Reason::kExit, "exit(3)"));
}

TEST_F(Endings, AnExitInANestedCallIsAFault) {
  on_host_call = [&](Guest&, Word step) { return step == 1 ? call("call_exit", 0) : 0; };
  EXPECT_THAT(fault_of([&] { instance->finish(*this); }), IsFault(Reason::kExit, "exit(0)"));
}

using Output = ProcessTest;

TEST_F(Output, OfEarlierCallsSurvivesATimeoutOrATermination) {
  for (const Reason reason : {Reason::kTimeout, Reason::kTerminated}) {
    ::testing::internal::CaptureStdout();
    start("endings");
    call("print_and_keep");
    on_host_call = [&](Guest&, Word) {
      instance->terminate({reason, "enough"});
      return Word{0};
    };
    const Fault fault = fault_in("wait_for_ever");
    instance.reset();
    code.reset();
    EXPECT_EQ(::testing::internal::GetCapturedStdout(), "buffered");
    EXPECT_THAT(fault, IsFault(reason, "enough"));
  }
}

using Loading = ProcessTest;

TEST_F(Loading, AnOnExitHandlerIsRemarkedOn) {
  start("endings");
  EXPECT_THAT(log_of([&] { call("arm", lend_path("file")); }), HasSubstr("will be told status 0"));
}

// The sandbox may write in `scratch`. These files would stop a fork server that tried to load them.
TEST_F(Loading, TheForkServerTakesNothingFromThePolicysLibraryPath) {
  for (const char* name :
       {"libc.so.6", "libpthread.so.0", "libdl.so.2", "librt.so.1", "libm.so.6", "libgcc_s.so.1", "libstdc++.so.6"}) {
    std::ofstream(text(scratch, "/", name)) << "planted";
  }
  start("underlinked", text("environment = [\"LD_LIBRARY_PATH=", scratch, "\"]"));
  EXPECT_EQ(call("cube_root", 27), 3U);
  EXPECT_EQ(call("has_preloaded"), 0U);
}

TEST_F(Loading, WhatAJvmHasLoadedIsThere) {
  start("underlinked");
  EXPECT_EQ(call("cube_root", 27), 3U);
  EXPECT_EQ(call("created_machine"), instance->find_data("cheri_jni_virtual_machine"));
  EXPECT_EQ(call("finds_jvm_by_name"), 3U);
  EXPECT_EQ(call("is_supported", 0x10008), 1U);
  on_host_call = [](Guest&, Word) { return static_cast<Word>(-3); };  // JNI_EVERSION
  EXPECT_EQ(call("is_supported", 0x7F0000), 0U);
  EXPECT_EQ(call("opens_neighbour"), 1U);
}

TEST_F(Loading, TheRealJvmStaysOut) {
  start("linked");
  EXPECT_EQ(call("created_machine"), instance->find_data("cheri_jni_virtual_machine"));
  std::ifstream maps(text("/proc/", process_id(), "/maps"));
  EXPECT_THAT(std::string(std::istreambuf_iterator(maps), {}),
              ::testing::AllOf(HasSubstr("liblinked.so"), ::testing::Not(HasSubstr("libjvm.so"))));
}

TEST_F(Loading, TheClassesOfOneSandboxShareAForkServer) {
  start("crashes");
  const auto server_under = [&](const std::string& name) {
    const auto other = load(LibraryFile::open(test_library("threads")), kServerProgram, configuration->authority(name));
    const auto own = std::exchange(instance, other->instantiate(*this, nullptr)).release();
    instance->start(*this);
    const std::string server = status_field(process_id(), "PPid");
    instance.reset(own);
    return server;
  };
  const std::string server = status_field(process_id(), "PPid");
  EXPECT_EQ(server_under(sandbox_name), server);
  EXPECT_NE(server_under("other"), server);
  EXPECT_EQ(call("add", 2, 3), 5U);
}

TEST_F(Loading, AnotherClassOfASandboxHoldsFewDescriptors) {
  const auto count = [] { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); };
  start("crashes");
  const auto before = count();
  const auto other =
      load(LibraryFile::open(test_library("threads")), kServerProgram, configuration->authority(sandbox_name));
  const auto second = other->instantiate(*this, nullptr);
  second->start(*this);
  EXPECT_LE(count() - before, 10);
}

TEST_F(Loading, RunningOutOfDescriptorsIsAShortageAtEveryStep) {
  start("crashes");
  instance.reset();
  code.reset();
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &before), 0);
  rlimit lowered = before;
  lowered.rlim_cur = 1024;
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &lowered), 0);
  load_path(test_library("crashes"));
  code.reset();
  std::vector<Descriptor> taken;
  while (taken.emplace_back(dup(STDERR_FILENO)).is_open()) {
  }
  bool has_started = false;
  for (int room = 0; room < 30 && !has_started; ++room, taken.erase(taken.begin())) {
    try {
      code = load(LibraryFile::open(test_library("crashes")), kServerProgram, configuration->authority(sandbox_name));
      restart();
      has_started = true;
    } catch (const ResourceShortage&) {
      continue;
    } catch (const Fault& fault) {
      EXPECT_TRUE(fault.is_shortage()) << room << ": " << fault.what();
    } catch (const SetupError& error) {
      ADD_FAILURE() << room << ": " << error.what();
    }
    instance.reset();
    code.reset();
  }
  setrlimit(RLIMIT_NOFILE, &before);
  EXPECT_TRUE(has_started);
}

class Locales : public ProcessTest {
 protected:
  // What the fork server and the instance have mapped.
  std::array<std::string, 2> maps_with(const std::string& variables) {
    instance.reset();
    code.reset();
    start("threads", text("environment = [", variables, "]\n"));
    const Word thread = call("thread_id");
    const auto maps_of = [](const std::string& process) {
      std::ifstream maps(text("/proc/", process, "/maps"));
      return std::string(std::istreambuf_iterator(maps), {});
    };
    return {maps_of(status_field(thread, "PPid")), maps_of(text(thread))};
  }
};

TEST_F(Locales, LeaveNoFreeBlockOutsideTheSharedHeap) {
  start("threads", "environment = [\"LC_ALL=C.utf8\"]\n");
  for (Word size = 8; size <= 2048; size += 16) {
    for (int round = 0; round < 10; ++round) {
      const Word block = call("allocate_uncleared", size);
      with_guest([&](Guest& guest) { EXPECT_NO_THROW(guest.share(GuestPointer(block), size)) << size; });
    }
  }
}

TEST_F(Locales, TheForkServerLoadsOnlyTheSystems) {
  EXPECT_THAT(maps_with(R"("LC_ALL=C.utf8")"), Each(HasSubstr("/usr/lib/locale/C.utf8/LC_CTYPE")));
  std::filesystem::copy("/usr/lib/locale/C.utf8", scratch + "/own", std::filesystem::copy_options::recursive);
  const auto [server, process] = maps_with(text(R"("LC_ALL=own", "LOCPATH=)", scratch, '"'));
  EXPECT_THAT(server, ::testing::Not(HasSubstr("LC_CTYPE")));
  EXPECT_THAT(process, HasSubstr("/own/LC_CTYPE"));
}

}  // namespace
}  // namespace cheri_jni::binary::process
