#include "libcheri-jni/abi/pointer.h"
#include "libcheri-jni/capability/image/sandbox_file.h"
#include "libcheri-jni/capability/testing/sandbox.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::capability::testing {
namespace {

using FaultTest = ProbeTest;

// The line of probe.c that has this comment.
std::uint32_t probe_line(std::string_view label) {
  const std::vector<std::byte> bytes = read_file(kProbeSourcePath);
  const std::string_view source(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const std::string_view before = source.substr(0, source.find(text("// Line: ", label)));
  return 1 + std::count(before.begin(), before.end(), '\n');
}

TEST_F(FaultTest, OutOfBoundsOfALoanLeavesItsNeighbourAlone) {
  std::array<int, 24> values{};
  expect_end(Reason::kOutOfBounds, "4-byte write at offset 84 of int[18] (72 bytes)",
             [&] { probe.call("store", {probe.lend(bytes_of(values), integers(18)) + 84, 1}); });
  expect_end(Reason::kOutOfBounds, "4-byte write at offset 69 of int[18] (72 bytes)",
             [&] { probe.call("store", {probe.lend(bytes_of(values), integers(18)) + 69, ~Word{0}}); });
  expect_end(Reason::kOutOfBounds, "4-byte write at offset -4 of int[18] (72 bytes)",
             [&] { probe.call("store", {probe.lend(bytes_of(values[1]), integers(18)) - 4, 1}); });
  EXPECT_EQ(values, decltype(values){});
}

TEST_F(FaultTest, OutOfBoundsNamesTheObject) {
  expect_end(Reason::kOutOfBounds, "4-byte read at offset 10 of a heap block (10 bytes)",
             [&] { probe.call("load", {probe.allocate(10) + 10}); });
  expect_end(Reason::kOutOfBounds, "4-byte read at offset 0 of a heap block (0 bytes)",
             [&] { probe.call("load", {probe.allocate(0)}); });
  expect_end(Reason::kOutOfBounds, "4-byte read at offset 64 of global \"scratch\" (64 bytes)",
             [&] { probe.call("load", {probe.global("scratch") + 64}); });
  expect_end(Reason::kOutOfBounds, "4-byte read at offset 16 of a variable (16 bytes)",
             [&] { probe.call("index_local", {4}); });
  expect_end(Reason::kOutOfBounds, "4-byte read at offset 16 of a local variable (16 bytes)", [&] {
    probe.call("with_local", {}, [&](Guest&, Word local) { return probe.call("load", {local + 16}); });
  });
  expect_end(Reason::kOutOfBounds, "11-byte write at offset 0 of a heap block (10 bytes)",
             [&] { probe.call("copy", {probe.allocate(10), probe.allocate(11), 11}); });
}

TEST_F(FaultTest, Null) {
  expect_end(Reason::kNullPointer, "4-byte read at offset 0 of a null pointer", [&] { probe.call("load", {0}); });
  expect_end(Reason::kNullPointer, "4-byte write at offset -8 of a null pointer",
             [&] { probe.call("store", {~Word{7}}); });
}

TEST_F(FaultTest, UseAfterFree) {
  expect_end(Reason::kUseAfterFree, "4-byte read at offset 4 of a heap block (24 bytes), which was freed", [&] {
    const Word block = probe.allocate(24);
    probe.free(block);
    probe.call("load", {block + 4});
  });
  expect_end(Reason::kUseAfterFree, "4-byte write of memory that was freed or released, or that a reset took away",
             [&] {
               const Word block = probe.allocate(24);
               probe.free(block);
               ASSERT_EQ(abi::kPointers.slot_of(probe.allocate(24)), abi::kPointers.slot_of(block));
               probe.call("store", {block});
             });
  expect_end(Reason::kUseAfterFree, "4-byte read at offset 0 of a local variable, whose scope has ended", [&] {
    Word escaped = 0;
    probe.call("with_local", {}, [&](Guest&, Word local) { return escaped = local; });
    probe.call("load", {escaped});
  });
}

TEST_F(FaultTest, InvalidFree) {
  expect_end(Reason::kInvalidFree, "free of a heap block (8 bytes), which was already freed", [&] {
    const Word block = probe.allocate(8);
    probe.free(block);
    probe.free(block);
  });
  expect_end(Reason::kInvalidFree, "realloc of a pointer to offset 4 of a heap block (8 bytes)",
             [&] { probe.operate(CHERI_JNI_REALLOCATE, probe.allocate(8) + 4, 100); });
  expect_end(Reason::kInvalidFree, "free of global \"counter\" (8 bytes), which malloc did not return",
             [&] { probe.free(probe.global("counter")); });
  int value = 0;
  expect_end(Reason::kInvalidFree, "free of int[1] (4 bytes), which malloc did not return",
             [&] { probe.free(probe.lend(bytes_of(value), integers(1))); });
  expect_end(Reason::kInvalidFree, "free of a sealed handle", [&] { probe.free(kHandle); });
  expect_end(Reason::kInvalidFree, "free of 0x2a, which points to no object", [&] { probe.free(42); });
}

TEST_F(FaultTest, InvalidPointer) {
  expect_end(Reason::kInvalidPointer, "4-byte read through a sealed handle", [&] { probe.call("load", {kHandle}); });
  expect_end(Reason::kInvalidPointer, "4-byte write through a function pointer",
             [&] { probe.call("store", {probe.call("address_of_twice")}); });
  expect_end(Reason::kInvalidPointer, "4-byte read through 0x4141414141414141, which points to no object",
             [&] { probe.call("load", {0x4141'4141'4141'4141}); });
  int secret = 5;
  const auto address = reinterpret_cast<Word>(&secret);
  EXPECT_EQ(fault_of([&] { probe.call("store", {address, 6}); }).reason(), Reason::kInvalidPointer);
  EXPECT_EQ(secret, 5);
}

TEST_F(FaultTest, Permission) {
  std::array<int, 2> values{1, 2};
  expect_end(Reason::kPermission, "4-byte write at offset 4 of int[2] (8 bytes), which is read-only",
             [&] { probe.call("store", {probe.lend(bytes_of(values), integers(2, false)) + 4, 9}); });
  expect_end(Reason::kPermission, "8-byte pointer write at offset 0 of int[2] (8 bytes), which may not hold pointers",
             [&] { probe.call("store_pointer", {probe.lend(bytes_of(values), integers(2))}); });
  expect_end(Reason::kPermission, "8-byte pointer read at offset 0 of int[2] (8 bytes), which may not hold pointers",
             [&] { probe.call("load_pointer", {probe.lend(bytes_of(values), integers(2))}); });
  expect_end(Reason::kPermission, "4-byte write at offset 0 of global \"greeting\" (21 bytes), which is read-only",
             [&] { probe.call("store", {probe.global("greeting")}); });
  EXPECT_EQ(values, (std::array{1, 2}));
}

TEST_F(FaultTest, BadIndirectCall) {
  EXPECT_EQ(probe.call("call_pointer", {probe.call("address_of_twice"), 4}), 8);
  expect_end(Reason::kBadIndirectCall, "call through a null function pointer",
             [&] { probe.call("call_pointer", {0}); });
  expect_end(Reason::kBadIndirectCall, "call through 0x2a, which is not a function of the type that was called",
             [&] { probe.call("call_pointer", {42}); });
}

TEST_F(FaultTest, ArithmeticAndTraps) {
  expect_end(Reason::kArithmetic, "division by zero", [&] { probe.call("divide", {1, 0}); });
  expect_end(Reason::kArithmetic, "division of the most negative integer by -1",
             [&] { probe.call("divide", {Word{1} << 63, ~Word{0}}); });
  expect_end(Reason::kUndefinedBehavior, "reached a trap, or code that has undefined behaviour",
             [&] { probe.call("trap"); });
  expect_end(Reason::kUndefinedBehavior, "asked its host for operation 99, which is unknown",
             [&] { probe.operate(99); });
}

TEST_F(FaultTest, AbortAndExit) {
  expect_end(Reason::kAbort, "called abort()", [&] { probe.operate(CHERI_JNI_ABORT); });
  expect_end(Reason::kAbort, "hello from the probe", [&] { probe.operate(CHERI_JNI_ABORT, probe.global("greeting")); });
  expect_end(Reason::kExit, "called exit(3)", [&] { probe.operate(CHERI_JNI_EXIT, 3); });
}

TEST_F(FaultTest, HasFramesWithLines) {
  const Fault fault = fault_of([&] { probe.call("outermost", {0}); });
  ASSERT_EQ(fault.frames().size(), 3);
  EXPECT_EQ(fault.frames()[0].function, "innermost");
  EXPECT_TRUE(fault.frames()[0].file.ends_with("probe.c"));
  EXPECT_EQ(fault.frames()[0].line, probe_line("innermost"));
  EXPECT_EQ(fault.frames()[1].function, "inlined");
  EXPECT_EQ(fault.frames()[2].function, "Java_outermost");
  EXPECT_EQ(fault.frames()[2].line, probe_line("outermost"));
}

TEST_F(FaultTest, FromTheHostGetsTheSandboxsFrames) {
  const Fault fault = fault_of([&] {
    probe.call("with_local", {}, [](Guest&, Word) -> Word { throw Fault(Reason::kInvalidHandle, "forged"); });
  });
  EXPECT_EQ(fault.reason(), Reason::kInvalidHandle);
  ASSERT_FALSE(fault.frames().empty());
  EXPECT_EQ(fault.frames().back().function, "Java_with_local");
  EXPECT_TRUE(probe->has_ended());
}

}  // namespace
}  // namespace cheri_jni::capability::testing
