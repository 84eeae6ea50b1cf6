// Generated programs must leave the same registers, flags and memory when translated as when run natively.
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <random>

#include "libcheri-jni/arch/x86_64/translated/gates.h"
#include "libcheri-jni/arch/x86_64/translated/generated_test.h"
#include "libcheri-jni/support/c_library.h"

namespace cheri_jni::translator {
namespace {

// Interrupts the thread from another signal's handler, soon after each `arm`.
class Interrupter {
 public:
  explicit Interrupter(Thread& thread) {
    target = &thread;
    struct sigaction action{};
    action.sa_handler = interrupt;
    action.sa_flags = SA_RESTART;
    CLibrary::get().set_signal_action(SIGPROF, &action, nullptr);
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = SIGPROF;
    event._sigev_un._tid = gettid();
    EXPECT_EQ(syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer), 0);
    arm();
  }
  ~Interrupter() { syscall(SYS_timer_delete, timer); }

  [[clang::disable_sanitizer_instrumentation]] static void arm() {
    static constexpr itimerspec kSoon = {.it_interval = {}, .it_value = {0, 30'000}};
    syscall(SYS_timer_settime, timer, 0, &kSoon, nullptr);
  }

 private:
  [[clang::disable_sanitizer_instrumentation]] static void interrupt(int /*signal*/) {
    cheri_jni_translated_slots.thread != nullptr ? target->interrupt() : arm();
  }

  static inline Thread* target = nullptr;
  static inline int timer = 0;
};

class ComparisonTest : public testing::TestWithParam<Width> {
 protected:
  static constexpr std::size_t kSpan = TestGuest::kPart + Generator::kDataSize;

  // The native copy is at the guest's own addresses.
  static std::uint64_t place_in(const Mapping& space) {
    const std::uint64_t offset = GetParam() == Width::kWideAndHigh ? 0x2'8000'0000 : 0x8000'0000;
    return (space.address() + TestGuest::kSize - 1) / TestGuest::kSize * TestGuest::kSize + offset;
  }

  ComparisonTest() { space.protect(guest.code - space.address(), kSpan, PROT_READ | PROT_WRITE | PROT_EXEC); }

  void prepare(unsigned seed, Code kind) {
    Generator generator(seed, guest.code, guest.data);
    program = generator.program();
    input = generator.data();
    auto* native = reinterpret_cast<std::uint8_t*>(guest.code);
    std::ranges::copy(program, native);
    std::ranges::copy(input, native + TestGuest::kPart);
    [](std::uint64_t function) __attribute__((no_sanitize("function"))) { reinterpret_cast<void (*)()>(function)(); }(guest.code);
    guest.load(program, kind);
  }

  testing::AssertionResult agrees() {
    std::memcpy(guest.at(guest.data), input.data(), input.size());
    if (!guest.call()) {
      const Fault& fault = guest.run.last_fault.value();
      return testing::AssertionFailure() << "signal " << fault.signal << " at " << guest.run.registers.rip - guest.code
                                         << ": " << fault.refused << listing(program);
    }
    const auto* expected = reinterpret_cast<const std::uint8_t*>(guest.data) + Generator::kCompared;
    const std::uint8_t* found = guest.at(guest.data) + Generator::kCompared;
    const std::size_t size = Generator::kDataSize - Generator::kCompared;
    if (std::memcmp(expected, found, size) == 0) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "byte " << Generator::kCompared + (std::mismatch(found, found + size, expected).first - found)
                                       << " differs" << listing(program);
  }

  Mapping space{2 * TestGuest::kSize, PROT_NONE};
  TestGuest guest{GetParam(), place_in(space)};
  Bytes program;
  Bytes input;
};

INSTANTIATE_TEST_SUITE_P(, ComparisonTest, testing::Values(Width::kNarrow, Width::kWide, Width::kWideAndHigh));

// --gtest_repeat with --gtest_shuffle tries other seeds.
unsigned first_seed() { return GTEST_FLAG_GET(shuffle) ? 1000 * testing::UnitTest::GetInstance()->random_seed() : 0; }

TEST_P(ComparisonTest, GeneratedProgramsAgree) {
  for (unsigned seed = first_seed(); seed < first_seed() + 200; ++seed) {
    prepare(seed, seed % 4 == 0 ? Code::kChanging : Code::kFixed);
    ASSERT_TRUE(agrees()) << "seed " << seed;
    ASSERT_TRUE(agrees()) << "seed " << seed << ", once its blocks are linked";
  }
}

TEST_P(ComparisonTest, InterruptsAtAnyInstructionChangeNothing) {
  int interrupts = 0;
  guest.run.on_interrupt = [&] {
    ++interrupts;
    Interrupter::arm();
    return true;
  };
  for (unsigned seed = first_seed(); seed < first_seed() + 20; ++seed) {
    prepare(seed, seed % 4 == 0 ? Code::kChanging : Code::kFixed);
    const Interrupter interrupter(guest.thread);  // Not before: the native stack is in the data.
    for (interrupts = 0; interrupts < 200;) {
      ASSERT_TRUE(agrees()) << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace cheri_jni::translator
