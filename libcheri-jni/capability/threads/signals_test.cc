#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <csignal>

#include "libcheri-jni/capability/testing/sandbox.h"
#include "libcheri-jni/support/c_library.h"

namespace cheri_jni::capability::testing {
namespace {

class TerminationTest : public ProbeTest {
 protected:
  void stop() { probe->terminate(Fault(Reason::kTimeout, "too slow")); }

  void expect_stopped(std::future<Word>& call) {
    expect_end(Reason::kTimeout, "too slow", [&] { call.get(); });
  }

  // Starts an operation on a new thread, and returns once it has begun to wait.
  std::future<Word> start_waiting(Word operation, Word first, Word second, Word third) {
    const int before = waiter.waits_begun;
    auto result = std::async(std::launch::async,
                             [=, this] { return probe.call(waiter, "host", {operation, first, second, third}); });
    while (waiter.waits_begun == before) {
      std::this_thread::yield();
    }
    return result;
  }

  ScriptedHost waiter;
};

TEST_F(TerminationTest, EndsALoopAndSaysWhereItWas) {
  for (const char* loop : {"spin_holding", "spin_in_memmove"}) {
    std::future<Word> call = probe.spin(loop, probe.allocate(8 << 20), 8 << 20);
    stop();
    const Fault fault = fault_of([&] { call.get(); });
    EXPECT_EQ(fault.reason(), Reason::kTimeout);
    ASSERT_FALSE(fault.frames().empty());
    EXPECT_EQ(fault.frames().back().function, std::string("Java_") + loop);
    replace();
  }
}

TEST_F(TerminationTest, IsNeverLostAtAGate) {
  for (int round = 0; round < 40; ++round) {
    std::future<Word> call = round % 2 == 0
                                 ? probe.spin("spin_in_host_calls")
                                 : std::async(std::launch::async, [&] { return probe.call("spin_holding"); });
    stop();
    expect_stopped(call);
  }
}

TEST_F(TerminationTest, LeavesTheFloatingPointStackEmpty) {
  // Eight leaked registers would fill it.
  for (int round = 0; round < 12; ++round) {
    std::thread stopper([&] {
      while (probe.call("load", {probe.global("arrived")}) == 0) {
        std::this_thread::yield();
      }
      stop();
    });
    EXPECT_EQ(fault_of([&] { probe.call("spin_in_x87"); }).reason(), Reason::kTimeout);
    stopper.join();
    replace();
  }
  const volatile long double half = 0.5L;
  EXPECT_EQ(half * 4, 2);
}

TEST_F(TerminationTest, WaitsForTheHostToReturn) {
  bool host_finished = false;
  expect_end(Reason::kTimeout, "too slow", [&] {
    probe.inside([&](Guest&) {
      std::thread([&] { stop(); }).join();
      host_finished = true;
    });
  });
  EXPECT_TRUE(host_finished);
}

TEST_F(TerminationTest, AFaultEndsItsOwnInstancesThreadsAndNoOthers) {
  const Probe bystander(*code);
  std::future<Word> unharmed = bystander.spin("spin_holding", 5);
  std::future<Word> first = probe.spin("spin_holding");
  std::future<Word> second = probe.spin("spin_in_host_calls");
  expect_fault(Reason::kArithmetic, "division by zero", [&] { probe.call("divide", {1, 0}); });
  for (std::future<Word>* call : {&first, &second}) {
    expect_fault(Reason::kTerminated, "ended because another call faulted: division by zero", [&] { call->get(); });
  }
  bystander.release();
  EXPECT_EQ(unharmed.get(), 5);
}

TEST_F(TerminationTest, ReachesAThreadWhoseSignalMaskWasReplaced) {
  std::thread thread([&] {
    probe.call("count");
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    unblock_signals();
    expect_fault(Reason::kTimeout, "too slow", [&] { probe.call("spin_holding"); });
  });
  while (probe.call("load", {probe.global("arrived")}) == 0) {
    std::this_thread::yield();
  }
  stop();
  thread.join();
}

enum Stage : std::uint8_t { kOutside, kEntered, kLeft };
std::uint8_t foreign_stage;

// Not instrumented: our handler interrupts this one, and ThreadSanitizer deadlocks if that happens inside itself.
[[clang::disable_sanitizer_instrumentation]] void linger_in_handler(int /*signal*/) {
  __atomic_store_n(&foreign_stage, kEntered, __ATOMIC_SEQ_CST);
  syscall(SYS_ppoll, nullptr, 0, nullptr, nullptr, 0);  // Until the runtime's handler has run on top of this one.
  __atomic_store_n(&foreign_stage, kLeft, __ATOMIC_SEQ_CST);
}

TEST_F(TerminationTest, NeverAbandonsSomeoneElsesSignalHandler) {
  const std::atomic_ref stage(foreign_stage);
  stage = kOutside;
  struct sigaction action{};
  action.sa_handler = linger_in_handler;
  struct sigaction previous{};
  CLibrary::get().set_signal_action(SIGUSR1, &action, &previous);
  std::thread thread([&] { expect_fault(Reason::kTimeout, "too slow", [&] { probe.call("spin_holding"); }); });
  while (probe.call("load", {probe.global("arrived")}) == 0) {
    std::this_thread::yield();
  }
  pthread_kill(thread.native_handle(), SIGUSR1);
  while (stage != kEntered) {
    std::this_thread::yield();
  }
  stop();
  thread.join();
  EXPECT_EQ(stage.load(), kLeft);
  CLibrary::get().set_signal_action(SIGUSR1, &previous, nullptr);
}

TEST_F(TerminationTest, WaitsEndByWakingTimingOutOrTermination) {
  const Word word = probe.global("scratch");
  constexpr Word kForGood = ~Word{0};
  EXPECT_EQ(probe.operate(CHERI_JNI_WAIT, word, 1, kForGood), 0);
  EXPECT_EQ(probe.operate(CHERI_JNI_WAIT, word, 0, 1000), 1);

  std::future<Word> woken = start_waiting(CHERI_JNI_WAIT, word, 0, kForGood);
  EXPECT_EQ(probe.operate(CHERI_JNI_WAKE, word + 4, 1), 0);
  EXPECT_EQ(probe.operate(CHERI_JNI_WAKE, word, 1), 1);
  EXPECT_EQ(woken.get(), 0);

  std::future<Word> stuck = start_waiting(CHERI_JNI_WAIT, word, 0, kForGood);
  stop();
  expect_stopped(stuck);
  EXPECT_EQ(waiter.waits_ended, 2);
}

TEST_F(TerminationTest, EndsASystemCallThatSleeps) {
  const Word duration = probe.operate(CHERI_JNI_ALLOCATE_ZEROED, 16);
  probe.call("store_word", {duration, 100'000});
  probe.call("store_word", {probe.global("scratch"), duration});
  std::future<Word> sleeping = start_waiting(CHERI_JNI_SYSTEM_CALL, SYS_nanosleep, probe.global("scratch"), 0);
  stop();
  expect_stopped(sleeping);
}

using BackstopTest = ProbeTest;

// A slot that names memory which is not there stands for a bug in the runtime.
TEST_F(BackstopTest, EndsTheInstanceWhenItsMemoryIsMissing) {
  void* page = mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const std::function<void(Word)> accesses[] = {
      [&](Word loan) { probe.call("load", {loan}); },
      [&](Word loan) { probe.call("copy", {loan, probe.allocate(4096), 4096}); },
      [&](Word loan) { probe.inside([&](Guest& guest) { guest.read_string(GuestPointer(loan), 100); }); },
  };
  for (const auto& access : accesses) {
    const Word loan = probe.lend(static_cast<std::byte*>(page), integers(1024));
    expect_end(Reason::kCrash,
               "it raised SIGSEGV, which its checks should have prevented. This is a bug in cheri-jni: please report "
               "it, with the .sandbox file. A process sandbox can run this code meanwhile.",
               [&] { access(loan); });
  }
  munmap(page, 4096);
}

}  // namespace
}  // namespace cheri_jni::capability::testing
