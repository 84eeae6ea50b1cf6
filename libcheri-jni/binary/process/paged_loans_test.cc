#include <random>

#include "libcheri-jni/binary/process/harness_test.h"

namespace cheri_jni::binary::process {
namespace {

class Paging : public ProcessTest {
 protected:
  // Each byte tells its offset and its loan.
  struct Source : Pager {
    [[nodiscard]] Word at(std::size_t offset) const { return (offset + salt) % 251; }
    void fill(std::size_t offset, SharedBytes shared) override {
      const std::span<std::byte> to = shared.unchecked();
      EXPECT_EQ(offset % 16, 0U);
      for (std::size_t i = 0; i < to.size(); ++i) {
        to[i] = static_cast<std::byte>(at(offset + i));
      }
      bytes_filled += to.size();
      ++fills;
    }
    std::size_t salt = 0;
    std::atomic<std::size_t> bytes_filled = 0;
    std::atomic<int> fills = 0;
  };

  // Gives 0 if it is to be copied whole.
  Word lend_on_demand(std::size_t size) {
    source = std::make_shared<Source>();
    source->salt = ++loans;
    Word pointer = 0;
    with_guest([&](Guest& guest) {
      pointer = guest.lend_on_demand(bytes_terms(size), [&] { return source; }).value_or(SharedMemory{}).pointer;
    });
    return pointer;
  }

  std::shared_ptr<Source> source;
  std::size_t loans = 0;
};

TEST_F(Paging, FillsOnlyNearWhatIsTouched) {
  start("memory");
  std::size_t offset = 0;
  for (const char* peek : {"peek", "peek_from_new_thread", "peek"}) {
    offset = 5'000'000 - offset;
    const Word pointer = lend_on_demand(64 << 20);
    EXPECT_EQ(source->bytes_filled, 0U);
    EXPECT_EQ(call(peek, pointer + offset), source->at(offset));
    EXPECT_LT(source->bytes_filled, 32U << 10);
    instance->end_loan(pointer);
    EXPECT_EQ(source.use_count(), 1);
  }
}

TEST_F(Paging, PagesThatStayActiveHaveEachLoansOwnBytes) {
  start("memory");
  std::mt19937 random(1);
  std::size_t offset = 0;
  int wake_ups = 0;
  for (int round = 0; round < 400; ++round) {
    const std::size_t size = 2'000'000 - (round / 50 % 2) * 5000;
    const Word pointer = lend_on_demand(size);
    const int fills = source->fills;
    const int move = static_cast<int>(random() % 20);
    offset = (move == 0 ? random() : move == 1 ? offset + size - 50'000 : offset + 4000) % size;
    if (round % 100 < 85) {
      ASSERT_EQ(call("peek", pointer + offset), source->at(offset)) << round;
    }
    wake_ups += source->fills - fills;
    instance->end_loan(pointer);
  }
  EXPECT_LT(wake_ups, 170);
}

TEST_F(Paging, FillsNoByteTwice) {
  start("memory");
  std::mt19937 random(1);
  for (int round = 0; round < 30; ++round) {
    const std::size_t size = 100'000 + random() % 400'000;
    if (const Word pointer = lend_on_demand(size)) {
      const std::size_t written = std::array<std::size_t, 3>{0, size - 1, random() % size}[random() % 3];
      call("poke", pointer + written, 255);
      for (std::size_t step = random() % 4; step != 0; --step) {
        const std::size_t offset = random() % size;
        ASSERT_EQ(call("peek", pointer + offset), offset == written ? 255 : source->at(offset));
      }
      ASSERT_EQ(call("peek", pointer + written), 255U);
      ASSERT_LE(source->bytes_filled, size);
      instance->end_loan(pointer);
    }
  }
}

TEST_F(Paging, TheKernelReachesItAndThenWholeCopiesArePreferredForAWhile) {
  start("memory");
  constexpr std::size_t kSize = 200'000;
  const SharedMemory target = lend(bytes_terms(kSize));
  const Word pointer = lend_on_demand(kSize);
  ASSERT_EQ(call("copy_through_file", lend_path("file"), pointer, target.pointer, kSize, 0), 1U);
  EXPECT_EQ(static_cast<Word>(target.bytes.unchecked().back()), source->at(kSize - 1));
  instance->end_loan(pointer);
  int whole_copies = 0;
  while (whole_copies < 100 && lend_on_demand(kSize) == 0) {
    ++whole_copies;
  }
  EXPECT_EQ(whole_copies, 7);
}

TEST_F(Paging, OverrunsAreFound) {
  start("memory");
  Word pointer = lend_on_demand(1'000'001);
  call("poke", pointer + 1'000'001, 0);
  EXPECT_THAT(fault_of([&] { instance->end_loan(pointer); }), IsFault(Reason::kOutOfBounds, "offset 1000001 of byte["));
  pointer = lend_on_demand(1'000'001);
  EXPECT_THAT(fault_in("fill", pointer + 1'000'000, 0, 10'000), IsFault(Reason::kOutOfBounds, "of byte[1000001]"));
}

}  // namespace
}  // namespace cheri_jni::binary::process
