// Generated programs must leave the same registers, flags and memory when translated as when run natively.
#include "libcheri-jni/arch/x86_64/translated/generated_test.h"

namespace cheri_jni::translator {
namespace {

class ComparisonTest : public testing::TestWithParam<Width> {
 protected:
  static constexpr std::size_t kSpan = TestGuest::kPart + Generator::kDataSize;

  // The native copy is at the guest's own addresses.
  static std::uint64_t place_in(const Mapping& space) {
    const std::uint64_t offset = GetParam() == Width::kWideAndHigh ? 0x2'8000'0000 : 0x8000'0000;
    return (space.address() + TestGuest::kSize - 1) / TestGuest::kSize * TestGuest::kSize + offset;
  }

  ComparisonTest() { space.protect(guest.code - space.address(), kSpan, PROT_READ | PROT_WRITE | PROT_EXEC); }

  void count_branches() { guest.machine.count_branches(guest.data + TestGuest::kPart, TestGuest::kPart); }

  void prepare(unsigned seed, Code kind, unsigned other_data = 0) {
    Generator generator(seed, guest.code, guest.data);
    program = generator.program();
    input = other_data != 0 ? Generator(other_data, guest.code, guest.data).data() : generator.data();
    auto* native = reinterpret_cast<std::uint8_t*>(guest.code);
    std::ranges::copy(program, native);
    std::ranges::copy(input, native + TestGuest::kPart);
    [](std::uint64_t function)
        __attribute__((no_sanitize("function"))) { reinterpret_cast<void (*)()>(function)(); }(guest.code);
    guest.load(program, kind);
  }

  testing::AssertionResult agrees() {
    std::memcpy(guest.at(guest.data), input.data(), input.size());
    if (!guest.call()) {
      const Fault& fault = guest.run.last_fault;
      return testing::AssertionFailure() << "signal " << fault.signal << " at " << guest.run.registers.rip - guest.code
                                         << ": " << fault.refused << listing(program);
    }
    const auto* expected = reinterpret_cast<const std::uint8_t*>(guest.data) + Generator::kCompared;
    const std::uint8_t* found = guest.at(guest.data) + Generator::kCompared;
    const std::size_t size = Generator::kDataSize - Generator::kCompared;
    if (std::memcmp(expected, found, size) == 0) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "byte "
                                       << Generator::kCompared +
                                              (std::mismatch(found, found + size, expected).first - found)
                                       << " differs" << listing(program);
  }

  Mapping space{2 * TestGuest::kSize, PROT_NONE};
  TestGuest guest{GetParam(), place_in(space)};
  Bytes program;
  Bytes input;
};

INSTANTIATE_TEST_SUITE_P(, ComparisonTest, all_widths());

TEST_P(ComparisonTest, GeneratedProgramsAgree) {
  for (unsigned seed = first_seed(); seed < first_seed() + 200; ++seed) {
    prepare(seed, seed % 4 == 0 ? Code::kChanging : Code::kFixed);
    ASSERT_TRUE(agrees()) << "seed " << seed;
    ASSERT_TRUE(agrees()) << "seed " << seed << ", once its blocks are linked";
  }
}

TEST_P(ComparisonTest, GeneratedProgramsAgreeWhileCountedAndOnceLaidOut) {
  for (unsigned seed = first_seed(); seed < first_seed() + 50; ++seed) {
    prepare(seed, Code::kFixed);
    count_branches();
    ASSERT_TRUE(agrees()) << "seed " << seed << ", while it is counted";
    guest.machine.lay_out();
    ASSERT_TRUE(agrees()) << "seed " << seed << ", once it is laid out";
    prepare(seed, Code::kFixed, seed + 1);
    ASSERT_TRUE(agrees()) << "seed " << seed << ", with branches that go other ways";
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
    guest.machine.lay_out();
    if (seed % 2 == 1) {
      count_branches();
      ASSERT_TRUE(agrees()) << "seed " << seed;
    }
    if (seed % 4 == 3) {
      guest.machine.lay_out();
    }
    const Interrupter interrupter(guest.thread);  // Not before: the native stack is in the data.
    for (interrupts = 0; interrupts < 200;) {
      ASSERT_TRUE(agrees()) << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace cheri_jni::translator
