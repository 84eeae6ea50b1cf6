#include <sys/mman.h>

#include <csignal>
#include <set>

#include "libcheri-jni/abi/pointer.h"
#include "libcheri-jni/capability/testing/sandbox.h"
#include "libcheri-jni/support/descriptor.h"

namespace cheri_jni::capability::testing {
namespace {

using GuestTest = ProbeTest;

Word place(Guest& guest, int& value) {
  const Word pointer = guest.reserve_in_place().value_or(0);
  guest.place(pointer, bytes_of(value), integers(1));
  return pointer;
}

// Two pages of a file that has since lost the second.
std::shared_ptr<std::byte> map_truncated_file() {
  const Descriptor file(memfd_create("truncated", MFD_CLOEXEC));
  EXPECT_EQ(ftruncate(file.get(), 8192), 0);
  void* address = mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  EXPECT_EQ(ftruncate(file.get(), 4096), 0);
  return {static_cast<std::byte*>(address), [](std::byte* mapping) { munmap(mapping, 8192); }};
}

TEST_F(GuestTest, TheHostsCopiesAreCheckedLikeTheSandboxsOwn) {
  std::array<std::byte, 9> bytes{};
  expect_end(Reason::kOutOfBounds, "9-byte read at offset 0 of a heap block (8 bytes)",
             [&] { probe.inside([&](Guest& guest) { guest.read(GuestPointer(probe.allocate(8)), bytes); }); });
  expect_end(Reason::kPermission, "9-byte write at offset 0 of global \"greeting\" (21 bytes), which is read-only",
             [&] { probe.inside([&](Guest& guest) { guest.write(GuestPointer(probe.global("greeting")), bytes); }); });
}

TEST_F(GuestTest, ReadsStrings) {
  probe.inside([&](Guest& guest) {
    const GuestPointer greeting(probe.global("greeting"));
    EXPECT_EQ(guest.read_string(greeting, SIZE_MAX), "hello from the probe");
    EXPECT_EQ(guest.read_string(greeting, 20), "hello from the probe");
    EXPECT_EQ(guest.read_string(greeting, 19), std::nullopt);
  });
  const Word unterminated = probe.allocate(4);
  probe.call("store", {unterminated, 0x41414141});
  expect_end(Reason::kOutOfBounds, "1-byte read at offset 4 of a heap block (4 bytes)",
             [&] { probe.inside([&](Guest& guest) { guest.read_string(GuestPointer(unterminated), 100); }); });
}

TEST_F(GuestTest, ACopyIsZeroedAndOutlivesItsLoan) {
  const Word used = probe.allocate(8);
  probe.call("store", {used, 9});
  probe.free(used);
  SharedMemory copy{};
  probe.inside([&](Guest& guest) { copy = guest.lend_copy(integers(2)); });
  EXPECT_EQ(probe.call("load", {copy.pointer}), 0);
  probe.call("store", {copy.pointer + 4, 5});
  probe->end_loan(copy.pointer);
  EXPECT_EQ(probe.operate(CHERI_JNI_DESCRIBE, copy.pointer, CHERI_JNI_IS_VALID), 0);
  probe.call("store", {probe.allocate(8) + 4, 6});
  replace();
  EXPECT_EQ(copy.bytes.unchecked()[4], std::byte{5});
}

TEST_F(GuestTest, EndingALoanTakesEffectWithinACall) {
  int value = 3;
  const auto keep_alive = std::make_shared<int>();
  const Word loan = probe.lend(bytes_of(value), integers(1), keep_alive);
  expect_end(Reason::kUseAfterFree, "4-byte read at offset 0 of int[1] (4 bytes), which was released", [&] {
    probe.call("load_after_call_back", {loan}, [&](Guest&, Word pointer) {
      probe->end_loan(pointer);
      EXPECT_EQ(keep_alive.use_count(), 1);
      return pointer;
    });
  });
}

TEST_F(GuestTest, RefusesALoanOfFourGibibytes) {
  expect_end(Reason::kLimitExceeded, "cannot borrow 4294967296 bytes: objects in a capability sandbox are under 4 GiB",
             [&] { probe.lend(nullptr, integers(1 << 30)); });
}

TEST_F(GuestTest, AnInPlaceLoanMovesAndOutlivesItsCall) {
  int first = 1;
  int second = 2;
  Word loan = 0;
  probe.inside([&](Guest& guest) {
    loan = place(guest, first);
    const Word part = probe.operate(CHERI_JNI_NARROW, loan, 4, 15);
    guest.withdraw(loan);
    EXPECT_EQ(probe.operate(CHERI_JNI_DESCRIBE, part, CHERI_JNI_IS_VALID), 0);
    guest.place(loan, bytes_of(second), integers(1));
    EXPECT_EQ(probe.call("load", {part}), 2);
    guest.withdraw(loan);
  });
  // In another context this time.
  Probe(*code).inside([&](Guest&) {
    probe.inside([&](Guest& guest) {
      guest.place(loan, bytes_of(first), integers(1));
      probe.call("store", {loan, 7});
      guest.withdraw(loan);
    });
  });
  EXPECT_EQ(first, 7);
  expect_end(Reason::kUseAfterFree, "4-byte write at offset 0 of int[1] (4 bytes), which was released",
             [&] { probe.call("store", {loan, 8}); });
  EXPECT_EQ(first + second, 9);
}

TEST_F(GuestTest, AnInPlaceLoanIsForOneThread) {
  int mine = 1;
  int theirs = 2;
  fault_of([&] {
    probe.inside([&](Guest& guest) {
      const Word loan = place(guest, mine);
      std::thread([&] {
        expect_fault(Reason::kInvalidPointer, "4-byte write of another thread's local variable or borrowed array", [&] {
          probe.inside([&](Guest& other) {
            place(other, theirs);
            probe.call("store", {loan, 9});
          });
        });
      }).join();
    });
  });
  EXPECT_TRUE(probe->has_ended());
  EXPECT_EQ(mine + theirs, 3);
}

TEST_F(GuestTest, ALoanLeftPlacedIsNotTheNextInstances) {
  int value = 1;
  Word loan = 0;
  Probe(*code).inside([&](Guest& guest) { loan = place(guest, value); });
  EXPECT_EQ(fault_of([&] { probe.call("store", {loan, 2}); }).reason(), Reason::kInvalidPointer);
  EXPECT_EQ(value, 1);
}

TEST_F(GuestTest, InPlacePointersAreNotIssuedTwiceAndDoNotRunOut) {
  int value = 0;
  std::set<Word> first_issued;
  probe.inside([&](Guest& guest) {
    for (int round = 0; round < 300'000; ++round) {
      const Word loan = place(guest, value);
      ASSERT_TRUE(round < 100 ? first_issued.insert(loan).second : !first_issued.contains(loan));
      guest.withdraw(loan);
      probe->end_loan(loan);
    }
  });
}

TEST_F(GuestTest, SharedMemoryIsNoOneElsesAfterAFreeOrAReset) {
  const Word freed = probe.allocate(16);
  const SharedMemory after_free = probe.share(freed + 4, 4);
  probe.call("store", {freed + 4, 5});
  EXPECT_EQ(after_free.bytes.unchecked()[0], std::byte{5});
  probe.free(freed);
  const Word next = probe.allocate(16);
  after_free.bytes.unchecked()[0] = std::byte{6};
  EXPECT_EQ(probe.call("load", {next + 4}), 0);

  const SharedMemory after_recycling = probe.share(next, 16);
  probe.call("store", {next, 7});
  ASSERT_TRUE(probe->recycle());
  EXPECT_EQ(probe.call("load", {probe.allocate(16)}), 0);
  const SharedMemory global = probe.share(probe.global("counter"), 8);
  const SharedMemory constant = probe.share(probe.global("greeting"), 5);
  EXPECT_FALSE(probe->recycle());
  {
    const Probe last = std::move(probe);
  }
  code.reset();
  EXPECT_EQ(after_recycling.bytes.unchecked()[0], std::byte{7});
  EXPECT_EQ(global.bytes.unchecked()[0], std::byte{7});
  EXPECT_EQ(constant.bytes.unchecked()[0], std::byte{'h'});
  EXPECT_TRUE(global.writable);
  EXPECT_FALSE(constant.writable);
}

TEST_F(GuestTest, FreedMemoryThatIsStillSharedCountsAgainstTheLimit) {
  limits.memory = 1 << 20;
  replace();
  std::vector<SharedMemory> held;
  const auto share_and_free = [&](bool hold) {
    for (int round = 0; round < 100; ++round) {
      const Word block = probe.allocate(64 << 10);
      held.push_back(probe.share(block, 1));
      probe.free(block);
      held.resize(hold ? held.size() : 0);
    }
  };
  share_and_free(false);
  EXPECT_EQ(fault_of([&] { share_and_free(true); }).reason(), Reason::kLimitExceeded);
  EXPECT_LT(held.size(), 16);
}

TEST_F(GuestTest, ASharedLocalRetiresItsStack) {
  SharedMemory local{};
  const auto share_and_write = [&](Guest& guest, Word pointer) {
    local = guest.share(GuestPointer(pointer), 16);
    local.bytes.unchecked()[0] = std::byte{50};
    return Word{0};
  };
  EXPECT_EQ(probe.call("with_local", {}, share_and_write), 50);
  const auto scribble = [&](Guest&, Word) {
    local.bytes.unchecked()[0] = std::byte{60};
    return Word{0};
  };
  EXPECT_EQ(Probe(*code).call("with_local", {}, scribble), 11);
}

TEST_F(GuestTest, SharesOnlyTheSandboxsOwnMemory) {
  int value = 0;
  expect_end(Reason::kPermission, "cannot share int[1] (4 bytes), which is only borrowed",
             [&] { probe.share(probe.lend(bytes_of(value), integers(1)), 4); });
  expect_end(Reason::kPermission, "cannot share a narrowed pointer's range (4 bytes), which is only borrowed",
             [&] { probe.share(probe.operate(CHERI_JNI_NARROW, probe.lend(bytes_of(value), integers(1)), 4, 15), 4); });
  expect_end(Reason::kPermission, "cannot share int[1] (4 bytes), which is only borrowed",
             [&] { probe.inside([&](Guest& guest) { guest.share(GuestPointer(place(guest, value)), 4); }); });
  expect_end(Reason::kOutOfBounds, "9-byte read at offset 0 of a heap block (8 bytes)",
             [&] { probe.share(probe.allocate(8), 9); });
}

TEST_F(GuestTest, ATruncatedFileIsAFault) {
  const std::shared_ptr<std::byte> mapping = map_truncated_file();
  std::vector<std::byte> bytes(8192);
  const std::vector<std::function<void(Word)>> accesses = {
      [&](Word loan) { probe.call("load", {loan + 4096}); },
      [&](Word loan) { probe.call("copy", {probe.allocate(8192), loan, 8192}); },
      [&](Word loan) { probe.inside([&](Guest& guest) { guest.read(GuestPointer(loan), bytes); }); },
      [&](Word loan) { probe.inside([&](Guest& guest) { guest.write(GuestPointer(loan), bytes); }); },
      [&](Word loan) { probe.inside([&](Guest& guest) { guest.read_string(GuestPointer(loan + 4096), 9); }); },
  };
  for (const auto& access : accesses) {
    const Word loan = probe.lend(mapping.get(), integers(2048));
    EXPECT_EQ(probe.call("load", {loan + 4092}), 0);
    expect_end(Reason::kBusError, "access to a mapped file beyond its end: it has been truncated",
               [&] { access(loan); });
  }
}

TEST(BusErrorDeathTest, OutsideASandboxItGoesToThePreviousHandler) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto touch_in_the_host = [] {
    static_cast<void>(std::signal(SIGBUS, [](int) { _exit(42); }));
    FixedAuthority authority;
    const std::unique_ptr<SandboxClass> code = load(kProbePath, authority);
    Probe(*code).inside([](Guest&) { *static_cast<volatile std::byte*>(map_truncated_file().get() + 4096) = {}; });
  };
  EXPECT_EXIT(touch_in_the_host(), ::testing::ExitedWithCode(42), "");
}

}  // namespace
}  // namespace cheri_jni::capability::testing
