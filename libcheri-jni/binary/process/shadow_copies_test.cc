#include <fcntl.h>
#include <sys/mman.h>

#include <cstring>
#include <random>
#include <set>

#include "libcheri-jni/binary/process/harness_test.h"

namespace cheri_jni::binary::process {
namespace {

class Shadowing : public ProcessTest {
 protected:
  Word lend_fixed(std::span<std::byte> bytes, bool writable = true, std::shared_ptr<void> keep_alive = nullptr) {
    Word pointer = 0;
    with_guest([&](Guest& guest) {
      pointer = guest.lend_fixed(bytes.data(), bytes_terms(bytes.size(), writable), std::move(keep_alive));
    });
    return pointer;
  }
};

TEST_F(Shadowing, IsCoherentAcrossCallsAndCallbacks) {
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

TEST_F(Shadowing, CopiesAgreeWithAModel) {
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

TEST_F(Shadowing, KeepsWritesThatRaceWithIt) {
  start("memory");
  std::array<std::byte, 32> buffer{};
  const Word pointer = lend_fixed(buffer);
  SharedMemory flag{};
  const Word flag_pointer = call("in_data") + 32;
  with_guest([&](Guest& guest) { flag = guest.share(GuestPointer(flag_pointer), 1); });
  // The sanitizer cannot see the handshake, which is with another process.
  std::jthread writer([&]() __attribute__((no_sanitize("thread"))) {
    const auto state = std::atomic_ref(flag.bytes.unchecked()[0]);
    EXPECT_TRUE(eventually([&] { return state == std::byte{1}; }));
    buffer[1] = std::byte{2};
    state = std::byte{2};
  });
  call("poke_during_handshake", pointer, flag_pointer);
  writer.join();
  EXPECT_THAT(std::span(buffer).first(3), ::testing::ElementsAre(std::byte{1}, std::byte{2}, std::byte{3}));
}

TEST_F(Shadowing, ExposesNoNeighbour) {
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

TEST_F(Shadowing, AnEndedCopysAddressNamesNothing) {
  start("memory");
  std::array<std::byte, 8> buffer{};
  auto keep_alive = std::make_shared<int>();
  const Word pointer = lend_fixed(buffer, true, keep_alive);
  call("peek", pointer);
  instance->end_loan(pointer);
  EXPECT_EQ(keep_alive.use_count(), 1);
  EXPECT_NE(lend_fixed(buffer), pointer);
  EXPECT_THAT(fault_in("poke", pointer, 1), IsFault(Reason::kUseAfterFree, "no longer on loan"));
  EXPECT_THAT(buffer, Each(std::byte{0}));
}

TEST_F(Shadowing, AddressesComeRoundInTheEnd) {
  start("memory", "memory = \"8M\"");
  std::vector<std::byte> buffer(20 << 20);
  std::set<Word> pointers;
  for (Word round = 1; round <= 20; ++round) {
    buffer[0] = static_cast<std::byte>(round);
    const Word pointer = lend_fixed(buffer);
    EXPECT_EQ(call("peek", pointer), round);
    instance->end_loan(pointer);
    pointers.insert(pointer);
  }
  EXPECT_EQ(pointers.size(), 8U);
}

TEST_F(Shadowing, OnlyWhatIsInUseCountsAgainstTheLimit) {
  start("memory", "memory = \"8M\"");
  std::vector<std::byte> buffer(16 << 20, std::byte{3});
  const Word pointer = lend_fixed(buffer);
  for (std::size_t offset = 0; offset < buffer.size(); offset += 64 << 10) {
    ASSERT_EQ(call("peek", pointer + offset), 3U);
  }
  EXPECT_LT(instance->usage().memory, Word{4} << 20);
  EXPECT_EQ(call("peek", pointer + (8 << 20)), 3U);
}

TEST_F(Shadowing, AReadOnlyOneFaultsOnWrite) {
  start("memory");
  std::array<std::byte, 8> buffer{};
  const Word pointer = lend_fixed(buffer, false);
  EXPECT_THAT(fault_in("poke", pointer + 2, 1), IsFault(Reason::kPermission, "offset 2 of read-only byte[8]"));
  EXPECT_THAT(buffer, Each(std::byte{0}));
  expect_recovery();
}

// Any look at the original would be fatal here.
TEST_F(Shadowing, WhatIsNotUsedIsNotLookedAt) {
  start("memory");
  constexpr std::size_t kSize = 64 << 20;
  auto* buffer = static_cast<std::byte*>(mmap(nullptr, kSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const Word pointer = lend_fixed({buffer, kSize});
  for (int round = 1; round <= 3; ++round) {
    mprotect(buffer, 1 << 20, PROT_READ | PROT_WRITE);
    buffer[70'001] = static_cast<std::byte>(round);
    EXPECT_EQ(call("peek", pointer + 70'001), static_cast<Word>(round));
    call("poke", pointer + 70'000, round);
    for (int i = 0; i < 50; ++i) {
      call("add", 0, 0);
    }
    EXPECT_EQ(buffer[70'000], static_cast<std::byte>(round));
    mprotect(buffer, 1 << 20, PROT_NONE);
    EXPECT_EQ(call("add", 2, 3), 5U);
  }
  munmap(buffer, kSize);
}

TEST_F(Shadowing, TheKernelAndTheHostReachWhatIsInactive) {
  start("memory");
  std::vector<std::byte> source(500'000, std::byte{7});
  for (const Word vectored : {0, 1}) {
    std::vector<std::byte> target(source.size());
    const Word to = lend_fixed(target);
    EXPECT_EQ(call("copy_through_file", lend_path("file"), lend_fixed(source, false), to, source.size(), vectored), 1U);
    EXPECT_EQ(target, source);
    instance->end_loan(to);
  }
  std::vector<std::byte> read(source.size());
  const GuestPointer from(lend_fixed(source));
  with_guest([&](Guest& guest) { guest.read(from, read); });
  EXPECT_EQ(read, source);
}

TEST_F(Shadowing, ABlockedReadKeepsItsBufferActive) {
  start("memory");
  std::vector<std::byte> buffer(100'000);
  const Word pointer = lend_fixed(buffer);
  call("open_pipe");
  std::atomic<Word> thread = 0;
  std::jthread reader([&] {
    thread = call("thread_id");
    EXPECT_EQ(call("read_pipe", pointer), 1U);
  });
  EXPECT_TRUE(eventually([&] { return is_in_system_call(thread, SYS_read); }));
  for (int i = 0; i < 100; ++i) {
    call("add", 0, 0);
  }
  call("write_pipe", 42);
  reader.join();
  EXPECT_EQ(buffer[0], std::byte{42});
}

TEST_F(Shadowing, NoWriteIsLostWhileThreadsDeactivateAndActivateOneChunk) {
  start("memory");
  std::vector<std::byte> buffer(60'000);
  const Word pointer = lend_fixed(buffer);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (std::size_t own = 0; own < 4; ++own) {
    threads.emplace_back([&, own] {
      for (Word value = 1; value < 200; ++value) {
        call("poke", pointer + own, value);
        ASSERT_EQ(buffer[own], static_cast<std::byte>(value));
        for (Word idle = value % 16 == 0 ? 100 : 0; idle != 0; --idle) {
          call("add", 0, 0);
        }
      }
    });
  }
}

TEST_F(Shadowing, ATruncatedFileIsAFault) {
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
}  // namespace cheri_jni::binary::process
