#include "libcheri-jni/binary/process/harness_test.h"

namespace cheri_jni::binary::process {
namespace {

using Lending = ProcessTest;

TEST_F(Lending, ACopyIsSeenByBothSides) {
  start("memory");
  for (const std::size_t size : {1, 100, 100, 3968, 3969, 4096, 1 << 20, 1 << 20}) {
    const SharedMemory loan = lend(bytes_terms(size));
    loan.bytes.unchecked().back() = std::byte{1};
    EXPECT_EQ(call("peek", loan.pointer + size - 1), 1U);
    call("fill", loan.pointer, 2, size);
    instance->end_loan(loan.pointer);
    EXPECT_EQ(static_cast<std::size_t>(std::ranges::count(loan.bytes.unchecked(), std::byte{2})), size);
  }
}

TEST_F(Lending, ASmallOverrunIsReportedAtRelease) {
  start("memory");
  for (const int offset : {72, 100, -1}) {
    const SharedMemory loan = lend({72, true, "int", 4});
    call("poke", loan.pointer + offset, 0);
    EXPECT_THAT(fault_of([&] { instance->end_loan(loan.pointer); }),
                IsFault(Reason::kOutOfBounds, text("write at offset ", offset, " of int[18] (72 bytes)")));
  }
}

TEST_F(Lending, ALongOverrunStopsBeforeTheNextLoan) {
  start("memory");
  const SharedMemory first = lend(bytes_terms(1000));
  const SharedMemory second = lend(bytes_terms(1000));
  EXPECT_THAT(fault_in("fill", first.pointer, 1, 1 << 20), IsFault(Reason::kOutOfBounds, "of byte[1000]"));
  EXPECT_THAT(second.bytes.unchecked(), Each(std::byte{0}));
  expect_recovery();
}

TEST_F(Lending, AWriteToAReadOnlyLoanFaults) {
  start("memory");
  const SharedMemory loan = lend(bytes_terms(10, false));
  EXPECT_THAT(fault_in("poke", loan.pointer + 3, 1), IsFault(Reason::kPermission, "offset 3 of read-only byte[10]"));
  EXPECT_THAT(loan.bytes.unchecked(), Each(std::byte{0}));
  expect_recovery();
}

TEST_F(Lending, CountsAgainstTheMemoryLimit) {
  start("memory", "memory = \"16M\"");
  for (int round = 0; round < 5; ++round) {
    instance->end_loan(lend(bytes_terms(6 << 20)).pointer);
  }
  EXPECT_THAT(fault_of([&] { lend(bytes_terms(17 << 20)); }), IsFault(Reason::kLimitExceeded, "memory limit"));
  expect_recovery();
}

}  // namespace
}  // namespace cheri_jni::binary::process
