#include <csignal>

#include "libcheri-jni/binary/process/harness_test.h"

namespace cheri_jni::binary::process {
namespace {

using ::testing::ElementsAre;
using ::testing::StartsWith;

struct Crash {
  const char* function;
  Word argument;
  Reason reason;
  const char* message;
  const char* frame;
};

class Deaths : public ProcessTest, public ::testing::WithParamInterface<Crash> {};

TEST_P(Deaths, AreExplained) {
  start("crashes");
  const Fault fault = fault_in(GetParam().function, GetParam().argument);
  EXPECT_THAT(fault, IsFault(GetParam().reason, GetParam().message));
  EXPECT_THAT(functions_of(fault), Contains(GetParam().frame));
  EXPECT_THAT(fault_in("add", 1, 2), IsFault(GetParam().reason, GetParam().message));
  expect_recovery();
  EXPECT_TRUE(reports().empty());
}

INSTANTIATE_TEST_SUITE_P(
    All, Deaths,
    ::testing::Values(
        Crash{"write_to_null", 0, Reason::kNullPointer, "SIGSEGV: write at 0x0, through a null", "static_helper"},
        Crash{"call_null", 0, Reason::kNullPointer, "SIGSEGV", "call_null"},
        Crash{"peek", 0x7F00'0000'0000'0010, Reason::kInvalidPointer, "such as a JNI handle", "peek"},
        Crash{"peek", 0x7654'3210, Reason::kCrash, "SIGSEGV: read at 0x76543210", "peek"},
        Crash{"divide", 1, Reason::kArithmetic, "SIGFPE", "divide"},
        Crash{"call_abort", 0, Reason::kAbort, "SIGABRT", "call_abort"},
        Crash{"free_twice", 0, Reason::kAbort, "It wrote: double free", "free_twice"},
        Crash{"fail_assertion", 0, Reason::kAbort, "Assertion `count > 0' failed", "fail_assertion"},
        Crash{"overflow_checked_copy", 5, Reason::kAbort, "buffer overflow detected", "__chk_fail"},
        Crash{"panic", 0, Reason::kCrash, "lib.rs:2:5: | boom \\x1b[2J | stack backtrace: | aborting.", "panic"},
        Crash{"call_exit", 0, Reason::kExit, "exit(7)", "call_exit"},
        Crash{"trap", 0, Reason::kCrash, "SIGILL", "trap"},
        Crash{"recurse", 1'000'000, Reason::kStackOverflow, "stack overflow", "recurse"},
        Crash{"fill_large_frame", 10 << 20, Reason::kStackOverflow, "stack overflow", "fill_large_frame"},
        Crash{"smash_stack", 0, Reason::kNullPointer, "SIGSEGV", "smash_stack"},
        Crash{"crash_with_signals_blocked", 0, Reason::kNullPointer, "SIGSEGV", "write_to_null"}),
    [](const auto& death) { return text(death.param.function, "_", death.index); });

using Crashes = ProcessTest;

TEST_F(Crashes, FramesAreTheLibrarysAlone) {
  start("crashes");
  const Fault fault = fault_in("write_to_null");
  ASSERT_THAT(functions_of(fault), ElementsAre("poke", "static_helper", "write_to_null"));
  EXPECT_THAT(fault.frames()[0].file, StartsWith("libcrashes.so+0x"));
}

TEST_F(Crashes, FramesOfCxxAreDemangled) {
  start("dependent");
  EXPECT_THAT(functions_of(fault_in("crash_in_method")),
              ElementsAre("shapes::Circle::draw(int volatile*)", "crash_in_method"));
  restart();
  EXPECT_THAT(functions_of(fault_in("throw_uncaught")), Contains("throw_uncaught"));
}

TEST_F(Crashes, AnUncaughtExceptionIsNamed) {
  for (const char* library : {"dependent", "static"}) {
    instance.reset();
    start(library);
    EXPECT_THAT(fault_in("throw_uncaught"), IsFault(Reason::kAbort, "'std::runtime_error' | what():  uncaught"));
  }
}

TEST_F(Crashes, LongTextKeepsItsStartAndItsEnd) {
  start("crashes");
  ::testing::internal::CaptureStderr();
  const std::string message = fault_in("panic", 20).what();
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("  99: some::function"));
  EXPECT_THAT(message, HasSubstr("boom"));
  EXPECT_THAT(message, ::testing::EndsWith("0 | aborting."));
  EXPECT_LT(message.size(), 2200U);
}

TEST_F(Crashes, TextOfAnEarlierCallIsNotQuoted) {
  start("crashes");
  call("warn");
  EXPECT_STREQ(fault_in("call_abort").what(), "SIGABRT: the library aborted");
}

TEST_F(Crashes, TheLibrarysHandlersWork) {
  start("crashes");
  for (const int signal : {SIGSEGV, SIGSEGV, SIGUSR1, SIGUSR1, SIGABRT}) {
    EXPECT_EQ(call("handle_own_signal", signal), static_cast<Word>(signal));
  }
}

TEST_F(Crashes, TheLibrarysHandlersDoNotHideACrash) {
  start("crashes");
  call("install_reporter");
  const Fault reported = fault_in("write_to_null");
  EXPECT_THAT(reported, IsFault(Reason::kCrash, "SIGSEGV"));
  EXPECT_THAT(functions_of(reported), Contains("static_helper"));

  restart();
  call("install_reporter");
  EXPECT_THAT(fault_in("recurse", 1'000'000), IsFault(Reason::kStackOverflow, "SIGSEGV"));

  restart();
  call("install_faulty_handler");
  EXPECT_THAT(functions_of(fault_in("write_to_null")), Contains("fault_again"));
}

TEST_F(Crashes, TheStackHasThePolicysSize) {
  start("crashes", "stack = \"1M\"");
  EXPECT_EQ(call("recurse", 800), 800U);
  EXPECT_THAT(fault_in("recurse", 1200), IsFault(Reason::kStackOverflow, "1048576 bytes"));
}

TEST_F(Crashes, InTheBackgroundAreReported) {
  start("crashes");
  const GuestPointer flag(call("start_doomed_thread"));
  SharedMemory shared{};
  with_guest([&](Guest& guest) { shared = guest.share(flag, 1); });
  shared.bytes.unchecked()[0] = std::byte{1};
  ASSERT_TRUE(eventually([&] { return reports().size() == 1; }));
  EXPECT_THAT(reports()[0], IsFault(Reason::kNullPointer, "SIGSEGV"));
  EXPECT_THAT(functions_of(reports()[0]), Contains("crash_when_told"));
  expect_recovery();
}

}  // namespace
}  // namespace cheri_jni::binary::process
