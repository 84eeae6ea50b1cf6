// The sandbox's memory calls and signals give what Linux gives, or fail with a notice.
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "libcheri-jni/binary/process/harness_test.h"

namespace cheri_jni::binary::process {
namespace {

class Mappings : public ProcessTest {
 protected:
  void SetUp() override { start("mappings"); }

  void expect_as_on_linux(const char* function, unsigned seed) {
    void* plain = dlsym(dlopen(test_library("mappings").c_str(), RTLD_LAZY), function);
    const std::string path = text(scratch, "/plain");
    // In a process with one thread. Here, another could map something into the holes that the calls leave.
    const pid_t child = fork();
    if (child == 0) {
      reinterpret_cast<void (*)(const char*, unsigned)>(plain)(path.c_str(), seed);
      _exit(0);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    ASSERT_EQ(status, 0);
    call(function, lend_path("sandboxed"), seed);
    std::istringstream wanted(read_file("plain"));
    std::istringstream got(read_file("sandboxed"));
    std::string previous;
    int lines = 0;
    for (std::string line, other; std::getline(wanted, line); previous = line, ++lines) {
      std::getline(got, other);
      ASSERT_EQ(other, line) << "at line " << lines << ", after " << previous;
    }
    EXPECT_GT(lines, 50);
  }
};

TEST_F(Mappings, ChosenCallsGiveLinuxsResults) { expect_as_on_linux("chosen_calls", 0); }

TEST_F(Mappings, RandomCallsGiveLinuxsResults) {
  for (unsigned seed = 1; seed <= 3; ++seed) {
    expect_as_on_linux("random_calls", seed);
  }
}

TEST_F(Mappings, APrivateOneCanBeSharedAndThenNotDiscarded) {
  std::ofstream(scratch + "/file") << "old";
  const Word mapping = call("map_privately", lend_path("file"));
  call("poke", mapping, 'x');
  SharedMemory shared{};
  with_guest([&](Guest& guest) { shared = guest.share(GuestPointer(mapping), 3); });
  EXPECT_EQ(std::memcmp(shared.bytes.unchecked().data(), "xld", 3), 0);
  shared.bytes.unchecked()[1] = std::byte{'y'};
  const std::string log = log_of([&] {
    EXPECT_EQ(call("discard", mapping), Word{EINVAL});
    EXPECT_EQ(call("peek", mapping + 1), Word{'y'});
  });
  EXPECT_THAT(log, HasSubstr("so madvise failed"));
  EXPECT_EQ(read_file("file"), "old");
}

TEST_F(Mappings, TheBreakMoves) {
  const Word start = call("move_break", 10'000);
  call("poke", start + 9999, 1);
  EXPECT_EQ(call("move_break", -10'000), start + 10'000);
  EXPECT_EQ(call("move_break", 10'000), start);
  EXPECT_EQ(call("peek", start + 9999), 0U);
}

TEST_F(Mappings, WhatFailsOnlyInASandboxIsLoggedOnce) {
  const std::string log = log_of([&] {
    for (int round = 0; round < 2; ++round, restart()) {
      EXPECT_EQ(call("map_anonymous", Word{1} << 45, 0), 0U);
      EXPECT_EQ(call("map_anonymous", 2 << 20, MAP_HUGETLB), 0U);
      EXPECT_EQ(call("alias_shared_memory"), 0U);
      EXPECT_EQ(call("move_break", Word{1} << 31), ~Word{0});
    }
  });
  EXPECT_EQ(std::ranges::count(log, '\n'), 4) << log;
  for (const char* words : {"raise memory=", "MAP_HUGETLB", "so mremap failed", "sbrk failed"}) {
    EXPECT_THAT(log, HasSubstr(words));
  }
}

using LentMemory = ProcessTest;

TEST_F(LentMemory, WorksUntouchedInCallsOtherThanIo) {
  start("memory");
  std::string path = scratch + "/made";
  utsname machine{};
  const std::array shadows{lend_buffer({reinterpret_cast<std::byte*>(path.data()), path.size() + 1}),
                           lend_buffer(std::as_writable_bytes(std::span(&machine, 1)))};
  EXPECT_EQ(call("make_directory", shadows[0]), 1U);
  EXPECT_EQ(call("describe_machine", shadows[1]), 1U);
  EXPECT_TRUE(std::filesystem::is_directory(path));
  EXPECT_STREQ(machine.sysname, "Linux");
  instance.reset();
}

constexpr std::array kMeantForJvm{SIGTERM, SIGHUP, SIGINT, SIGQUIT};

class Signals : public ProcessTest {
 protected:
  void SetUp() override { start("signals"); }
};

class OutsideSignals : public ProcessTest {
 protected:
  void SetUp() override {
    start("signals");
    process = static_cast<pid_t>(process_id());
    server = std::stoi(status_field(process, "PPid"));
  }

  // Runs `action` while another thread waits in the sandbox, whose wait must go on.
  void beside_a_wait(const std::function<void()>& action) {
    call("make_event");
    std::atomic<Word> thread = 0;
    const std::jthread waiter([&] {
      thread = call("thread_id");
      EXPECT_EQ(call("await_event"), 0U);
    });
    EXPECT_TRUE(eventually([&] { return is_in_system_call(thread, SYS_epoll_wait); }));
    action();
    call("set_event");
  }

  pid_t process = 0;
  pid_t server = 0;
};

TEST_F(OutsideSignals, MeantForTheJvmDisturbNothing) {
  beside_a_wait([&] {
    for (const int signal : kMeantForJvm) {
      kill(server, signal);
      kill(process, signal);
    }
    kill(process, SIGCONT);
  });
  restart();
  EXPECT_EQ(status_field(process_id(), "PPid"), text(server));
}

TEST_F(OutsideSignals, MeantForTheJvmSpareAProcessThatIsStarting) {
  // The fork server leads the process group of its instances.
  const std::jthread sender([&](const std::stop_token& stop) {
    for (std::size_t round = 0; !stop.stop_requested(); ++round) {
      kill(-server, kMeantForJvm.at(round % kMeantForJvm.size()));
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  });
  for (int round = 0; round < 20; ++round) {
    restart();
    EXPECT_EQ(call("add", 2, 3), 5U);
  }
}

TEST_F(OutsideSignals, TheLibrarysHandlerRunsAndMayPassThemOn) {
  const std::string log = log_of([&] {
    call("install", SIGTERM, 1);
    beside_a_wait([&] {
      kill(process, SIGTERM);
      EXPECT_TRUE(eventually([&] { return call("times_handled") == 1; }));
    });
    kill(process, SIGTERM);
    EXPECT_EQ(call("times_handled"), 1U);
  });
  EXPECT_THAT(log, HasSubstr("a signal that is sent only to the JVM does not reach it"));
}

TEST_F(Signals, RaisingOneForTheJvmFails) {
  const std::string log = log_of([&] {
    for (const int signal : kMeantForJvm) {
      EXPECT_EQ(call("raise_signal", signal), Word{EPERM});
      EXPECT_EQ(call("kill_self", signal), Word{EPERM});
    }
  });
  EXPECT_THAT(log, HasSubstr("so raise or kill failed"));
}

TEST_F(Signals, SendingOneForTheJvmToAnotherThreadFailsUnlessThatBlocksIt) {
  EXPECT_EQ(call("signal_other_thread", SIGTERM, SIGTERM), Word{SIGTERM});
  EXPECT_THAT(log_of([&] { EXPECT_EQ(call("signal_other_thread", SIGTERM, SIGHUP), Word{EPERM}); }),
              HasSubstr("so raise or kill failed"));
}

TEST_F(Signals, TheLibraryCanRaiseThemForItself) {
  EXPECT_EQ(call("raise_and_wait", SIGHUP), Word{SIGHUP});
  call("install", SIGINT, 0);
  EXPECT_EQ(call("raise_signal", SIGINT), 0U);
  EXPECT_EQ(call("times_handled"), 1U);
  call("install_default", SIGINT);
  EXPECT_THAT(fault_in("raise_signal", SIGINT), IsFault(Reason::kCrash, "died of SIGINT"));
}

TEST_F(Signals, AHandlerCanMapMemoryWhateverIsBlocked) {
  call("install", SIGUSR1, 0);
  call("raise_and_suspend", SIGUSR1);
  EXPECT_EQ(call("times_handled"), 1U);
}

}  // namespace
}  // namespace cheri_jni::binary::process
