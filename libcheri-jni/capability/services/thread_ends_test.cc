#include <pthread.h>

#include <csignal>

#include "libcheri-jni/capability/fast_path.h"
#include "libcheri-jni/capability/testing/sandbox.h"

namespace cheri_jni::capability::testing {
namespace {

class ThreadEndTest : public ProbeTest, public Owner {
 public:
  void adopt_thread(const std::function<void(Host&)>& serve) override {
    ScriptedHost host;
    host.on_begin = on_begin;
    serve(host);
  }
  void report(const Fault& fault) override { reported.push_back(fault.reason()); }

 protected:
  ThreadEndTest() { probe = Probe(*code, nullptr, *this); }

  // The thread does `last_work`, and then loops in the sandbox as it ends.
  std::thread start_thread(const std::function<void()>& last_work = [] {}) {
    return std::thread([this, last_work] {
      probe.operate(CHERI_JNI_AT_THREAD_END, probe.global("spinner"));
      last_work();
    });
  }

  void await_loop() const {
    while (probe.call("load", {probe.global("arrived")}) == 0) {
      std::this_thread::yield();
    }
  }

  std::function<void(Guest&)> on_begin;
  std::vector<Reason> reported;
};

TEST_F(ThreadEndTest, OnlyTheSandboxsOwnFunctionsCanBeRegistered) {
  for (const Word operation : {CHERI_JNI_AT_THREAD_END, CHERI_JNI_AT_FINISH}) {
    for (const Word address : {probe.global("spinner") + 1, reinterpret_cast<Word>(&pthread_self)}) {
      EXPECT_EQ(fault_of([&] { probe.operate(operation, address); }).reason(), Reason::kBadIndirectCall);
      replace();
    }
  }
}

TEST_F(ThreadEndTest, TheTimeoutHoldsThoughTheThreadHasBlockedSignalsSinceItsLastCall) {
  limits.timeout = std::chrono::milliseconds(20);
  start_thread([] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
  }).join();
  EXPECT_EQ(reported, std::vector{Reason::kTimeout});
}

TEST_F(ThreadEndTest, NothingRunsAfterTermination) {
  on_begin = [](Guest&) { ADD_FAILURE(); };
  start_thread([this] { probe->terminate(Fault(Reason::kTerminated, "enough")); }).join();
  EXPECT_TRUE(reported.empty());
}

TEST_F(ThreadEndTest, RecyclingDoesNotWaitForAThreadThatIsEnding) {
  std::thread thread = start_thread();
  await_loop();
  EXPECT_FALSE(probe->recycle());
  probe.release();
  thread.join();
  EXPECT_TRUE(probe->recycle());
}

// The embedder does not see this call begin. If it then called back, its fast path would run with this call's tables.
TEST_F(ThreadEndTest, ClosesTheThreadsFastPathFirst) {
  ScriptedHost host;
  std::uint64_t is_open = 1;
  std::optional<std::uint64_t> seen;
  on_begin = [&](Guest&) { seen = is_open; };
  limits.stack = std::uint64_t{1} << 30;  // More than the thread's own.
  const Probe roomy(*code);
  probe.release();
  start_thread([&] {
    roomy.call("count");
    EXPECT_TRUE(open_fast_path(*roomy.get(), host, is_open));
  }).join();
  EXPECT_EQ(seen, 0);
}

}  // namespace
}  // namespace cheri_jni::capability::testing
