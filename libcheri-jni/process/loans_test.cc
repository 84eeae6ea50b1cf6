#include <fcntl.h>
#include <sys/mman.h>

#include <cstring>
#include <random>

#include "libcheri-jni/process/harness_test.h"

namespace cheri_jni::process {
namespace {

using ::testing::Each;

class Lending : public ProcessTest {
 protected:
  Word lend_fixed(std::span<std::byte> bytes, bool writable = true, std::shared_ptr<void> keep_alive = nullptr) {
    Word pointer = 0;
    with_guest([&](Guest& guest) {
      pointer = guest.lend_fixed(bytes.data(), bytes_terms(bytes.size(), writable), std::move(keep_alive));
    });
    return pointer;
  }
};

TEST_F(Lending, ACopyIsZeroedAndSeenByBothSides) {
  start("memory");
  for (const std::size_t size : {1, 100, 100, 3968, 3969, 4096, 1 << 20, 1 << 20}) {
    const SharedMemory loan = lend(bytes_terms(size));
    EXPECT_EQ(static_cast<std::size_t>(std::ranges::count(loan.bytes, std::byte{0})), size);
    loan.bytes.back() = std::byte{1};
    EXPECT_EQ(call("peek", loan.pointer + size - 1), 1U);
    call("fill", loan.pointer, 2, size);
    instance->end_loan(loan.pointer);
    EXPECT_EQ(static_cast<std::size_t>(std::ranges::count(loan.bytes, std::byte{2})), size);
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
  EXPECT_THAT(second.bytes, Each(std::byte{0}));
  expect_recovery();
}

TEST_F(Lending, AWriteToAReadOnlyLoanFaults) {
  start("memory");
  const SharedMemory loan = lend(bytes_terms(10, false));
  EXPECT_THAT(fault_in("poke", loan.pointer + 3, 1), IsFault(Reason::kPermission, "offset 3 of read-only byte[10]"));
  EXPECT_THAT(loan.bytes, Each(std::byte{0}));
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

TEST_F(Lending, AMirrorIsCoherentAcrossCallsAndCallbacks) {
  start("memory");
  std::array<std::byte, 100> buffer{};
  const Word pointer = lend_fixed(buffer);
  buffer[99] = std::byte{5};
  EXPECT_EQ(call("peek", pointer + 99), 5U);
  call("poke", pointer + 50, 6);
  EXPECT_EQ(buffer[50], std::byte{6});
  on_host_call = [&](Guest&, Word) {
    buffer[1] = buffer[0] << 3;
    return Word{0};
  };
  EXPECT_EQ(call("poke_call_peek", pointer), 8U);
}

TEST_F(Lending, MirrorsAgreeWithAModel) {
  start("memory");
  std::mt19937 random(1);
  std::vector<std::byte> buffer(3'000'017);
  std::vector<std::byte> model = buffer;
  const std::array<std::size_t, 3> starts{0, 1'000'001, 2'999'000};  // Overlapping views, each up to the end.
  std::array<Word, 3> pointers{};
  for (std::size_t view = 0; view < starts.size(); ++view) {
    pointers[view] = lend_fixed(std::span(buffer).subspan(starts[view])) - starts[view];
  }
  for (int step = 0; step < 150; ++step) {
    const std::size_t view = random() % starts.size();
    const std::size_t at = starts[view] + random() % (buffer.size() - starts[view]);
    const std::size_t size = std::min<std::size_t>(1 + random() % (1U << random() % 18), buffer.size() - at);
    const auto value = static_cast<std::byte>(random() % 4);
    std::fill_n(&model[at], size, value);
    if (random() % 2 == 0) {
      std::fill_n(&buffer[at], size, value);
    } else {
      call("fill", pointers[view] + at, value, size);
    }
    ASSERT_EQ(call("peek", pointers[random() % (view + 1)] + at + size - 1), static_cast<Word>(value));
    ASSERT_EQ(std::memcmp(buffer.data(), model.data(), model.size()), 0) << step;
  }
}

TEST_F(Lending, AMirrorKeepsWritesThatRaceWithIt) {
  start("memory");
  std::array<std::byte, 32> buffer{};
  const Word pointer = lend_fixed(buffer);
  SharedMemory flag{};
  const Word flag_pointer = call("in_data") + 32;
  with_guest([&](Guest& guest) { flag = guest.share(GuestPointer(flag_pointer), 1); });
  std::jthread writer([&] {
    const auto state = std::atomic_ref(flag.bytes[0]);
    EXPECT_TRUE(eventually([&] { return state == std::byte{1}; }));
    buffer[1] = std::byte{2};
    state = std::byte{2};
  });
  call("poke_during_handshake", pointer, flag_pointer);
  writer.join();
  EXPECT_THAT(std::span(buffer).first(3), ::testing::ElementsAre(std::byte{1}, std::byte{2}, std::byte{3}));
}

TEST_F(Lending, AMirrorExposesNoNeighbour) {
  start("memory");
  std::array<std::byte, 96> memory{};
  memory.fill(std::byte{0x55});
  const Word pointer = lend_fixed(std::span(memory).subspan(32, 32));
  EXPECT_NE(call("peek", pointer - 1), 0x55U);
  EXPECT_NE(call("peek", pointer + 32), 0x55U);
  EXPECT_THAT(fault_in("fill", pointer, 0, 33), IsFault(Reason::kOutOfBounds, "offset 32 of byte[32]"));
  EXPECT_THAT(memory, Each(std::byte{0x55}));
  expect_recovery();
}

TEST_F(Lending, AnEndedMirrorIsLeftAlone) {
  start("memory");
  std::array<std::byte, 8> buffer{};
  auto keep_alive = std::make_shared<int>();
  const Word pointer = lend_fixed(buffer, true, keep_alive);
  instance->end_loan(pointer);
  EXPECT_EQ(keep_alive.use_count(), 1);
  buffer[1] = std::byte{9};
  call("poke", pointer, 1);
  EXPECT_EQ(buffer[0], std::byte{0});
  EXPECT_EQ(call("peek", pointer + 1), 0U);
}

TEST_F(Lending, ATruncatedFileIsAFault) {
  start("memory");
  const int file = open((scratch + "/file").c_str(), O_RDWR | O_CREAT, 0600);
  ASSERT_EQ(ftruncate(file, 8192), 0);
  auto* mapping = static_cast<std::byte*>(mmap(nullptr, 8192, PROT_READ, MAP_SHARED, file, 0));
  const Word pointer = lend_fixed({mapping, 8192}, false);
  EXPECT_EQ(call("peek", pointer + 5000), 0U);
  ASSERT_EQ(ftruncate(file, 0), 0);
  EXPECT_THAT(fault_in("peek", pointer + 5000), IsFault(Reason::kBusError, "truncated"));
  expect_recovery();
  munmap(mapping, 8192);
  close(file);
}

}  // namespace
}  // namespace cheri_jni::process
