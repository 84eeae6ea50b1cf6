#include <fcntl.h>
#include <sys/mman.h>

#include <cstring>
#include <random>
#include <set>

#include "libcheri-jni/abi/region_files.h"
#include "libcheri-jni/binary/process/harness_test.h"

namespace cheri_jni::binary::process {
namespace {

using Shadowing = ProcessTest;

TEST_F(Shadowing, IsCoherentAcrossCallsAndCallbacks) {
  start("memory");
  std::array<std::byte, 100> buffer{};
  const Word pointer = lend_buffer(buffer);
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
    pointers[view] = lend_buffer(std::span(buffer).subspan(starts[view]), true, buffer) - starts[view];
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
  const Word pointer = lend_buffer(buffer);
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
  const Word pointer = lend_buffer(std::span(memory).subspan(32, 32), true, memory);
  EXPECT_NE(call("peek", pointer - 1), 0x55U);
  EXPECT_NE(call("peek", pointer + 32), 0x55U);
  EXPECT_THAT(fault_in("fill", pointer, 0, 33), IsFault(Reason::kOutOfBounds, "offset 32 of byte[32]"));
  EXPECT_THAT(memory, Each(std::byte{0x55}));
  expect_recovery();
}

TEST_F(Shadowing, OverlappingSlicesAreOneMemory) {
  start("memory");
  for (const std::size_t size : {24, 300'000}) {
    std::vector<std::byte> whole(size);
    const Word first = lend_buffer(std::span(whole).first(16), true, whole);
    const Word second = lend_buffer(std::span(whole).subspan(8), false, whole);
    EXPECT_EQ(second, first + 8);
    EXPECT_EQ(call("poke_then_peek", first + 8, 7, second), 7U);
    EXPECT_EQ(whole[8], std::byte{7});
    end_buffer(first);
  }
}

TEST_F(Shadowing, ReadOnlyBytesStaySoInAPageThatIsWritable) {
  start("memory");
  std::array<std::byte, 32> whole{};
  const Word writable = lend_buffer(std::span(whole).first(8), true, whole);
  const Word read_only = lend_buffer(std::span(whole).subspan(16, 8), false, whole);
  call("poke", writable, 1);
  EXPECT_THAT(fault_in("poke", read_only + 2, 1), IsFault(Reason::kPermission, "offset 2 of read-only byte[8]"));
  EXPECT_EQ(whole[18], std::byte{0});
  expect_recovery();
}

TEST_F(Shadowing, BothSidesCanPollWithNoCall) {
  start("memory");
  std::array<std::byte, 16> buffer{};
  call("answer_later", lend_buffer(buffer));
  // The sanitizer cannot see that such accesses are meant to race.
  const auto exchange = [&]() __attribute__((no_sanitize("thread"))) {
    volatile std::byte* bytes = buffer.data();
    bytes[0] = std::byte{41};
    return bytes[1] == std::byte{42};
  };
  EXPECT_TRUE(eventually(exchange));
}

TEST(ShadowCopies, NoticeOnlyWritesThatAreLost) {
  std::array<std::byte, 16> original{};
  std::array<std::byte, CHERI_JNI_PAGE> copy{};
  const Range page{CHERI_JNI_PAGE, Word{2} * CHERI_JNI_PAGE};
  const auto window = std::make_shared<const LoanWindow>(Allocation{original, true, nullptr, nullptr}, page.begin, page,
                                                         true, "byte", 1);
  RangeMap<Lent> lent;
  lent.assign(window->range(), {window, true});
  ShadowChunk chunk(page, SharedBytes(copy.data(), copy.size()));
  chunk.update(page, lent);
  ASSERT_TRUE(chunk.sync_to_guest(page));
  original[3] = copy[4] = std::byte{1};
  EXPECT_FALSE(chunk.has_conflict());
  copy[3] = std::byte{1};  // As if both had added one.
  EXPECT_TRUE(chunk.has_conflict());
}

TEST_F(Shadowing, ManySmallBuffersSharePages) {
  start("memory", "memory = \"16M\"");
  std::vector<std::array<std::byte, 64>> buffers(8000);
  for (std::array<std::byte, 64>& buffer : buffers) {
    call("poke", lend_buffer(buffer) + 63, 5);
    ASSERT_EQ(buffer[63], std::byte{5});
  }
  EXPECT_LT(instance->usage().memory, Word{4} << 20);
}

TEST_F(Shadowing, MemoryThatOtherCodeHasUnmappedIsLeftAlone) {
  start("memory");
  auto* memory = static_cast<std::byte*>(mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const Word pointer = lend_buffer({memory, 4096}, false);
  EXPECT_EQ(call("peek", pointer), 0U);
  mprotect(memory, 4096, PROT_NONE);
  EXPECT_EQ(call("add", 2, 3), 5U);
  EXPECT_THAT(fault_in("peek", pointer), IsFault(Reason::kBusError, "unmapped"));
  munmap(memory, 4096);
}

TEST_F(Shadowing, AnEndedCopysAddressNamesNothing) {
  start("memory");
  std::array<std::byte, 8> buffer{};
  auto keep_alive = std::make_shared<int>();
  const Word pointer = lend_part({buffer, true, keep_alive, nullptr}, buffer);
  call("peek", pointer);
  loans().end(buffer.data());
  EXPECT_EQ(keep_alive.use_count(), 1);
  EXPECT_NE(lend_buffer(buffer), pointer);
  EXPECT_THAT(fault_in("poke", pointer, 1), IsFault(Reason::kUseAfterFree, "no longer on loan"));
  EXPECT_THAT(buffer, Each(std::byte{0}));
}

TEST_F(Shadowing, AddressesComeRoundInTheEnd) {
  start("memory", "memory = \"8M\"");
  std::vector<std::byte> buffer(20 << 20);
  std::set<Word> pointers;
  for (Word round = 1; round <= 20; ++round) {
    buffer[0] = static_cast<std::byte>(round);
    const Word pointer = lend_buffer(buffer);
    EXPECT_EQ(call("peek", pointer), round);
    end_buffer(pointer);
    pointers.insert(pointer);
  }
  EXPECT_EQ(pointers.size(), 13U);
}

TEST_F(Shadowing, OnlyWhatIsInUseCountsAgainstTheLimit) {
  start("memory", "memory = \"8M\"");
  std::vector<std::byte> buffer(16 << 20, std::byte{3});
  const Word pointer = lend_buffer(buffer);
  for (std::size_t offset = 0; offset < buffer.size(); offset += 64 << 10) {
    ASSERT_EQ(call("peek", pointer + offset), 3U);
  }
  EXPECT_LT(instance->usage().memory, Word{4} << 20);
  EXPECT_EQ(call("peek", pointer + (8 << 20)), 3U);
}

TEST_F(Shadowing, AReadOnlyOneFaultsOnWrite) {
  start("memory");
  std::array<std::byte, 8> buffer{};
  const Word pointer = lend_buffer(buffer, false);
  EXPECT_THAT(fault_in("poke", pointer + 2, 1), IsFault(Reason::kPermission, "offset 2 of read-only byte[8]"));
  EXPECT_THAT(buffer, Each(std::byte{0}));
  expect_recovery();
}

// Any look at the original would be fatal here.
TEST_F(Shadowing, WhatIsNotUsedIsNotLookedAt) {
  start("memory");
  constexpr std::size_t kSize = 64 << 20;
  auto* buffer = static_cast<std::byte*>(mmap(nullptr, kSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const Word pointer = lend_buffer({buffer, kSize});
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
    const Word to = lend_buffer(target);
    EXPECT_EQ(call("copy_through_file", lend_path("file"), lend_buffer(source, false), to, source.size(), vectored),
              1U);
    EXPECT_EQ(target, source);
    end_buffer(to);
  }
  std::vector<std::byte> read(source.size());
  const GuestPointer from(lend_buffer(source));
  with_guest([&](Guest& guest) { guest.read(from, read); });
  EXPECT_EQ(read, source);
}

TEST_F(Shadowing, ABlockedReadKeepsItsBufferActive) {
  start("memory");
  std::vector<std::byte> buffer(100'000);
  const Word pointer = lend_buffer(buffer);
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
  const Word pointer = lend_buffer(buffer);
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
  const Word pointer = lend_part({{mapping, 8192}, true, nullptr, nullptr}, {mapping, 8192}, false);
  EXPECT_EQ(call("peek", pointer + 5000), 0U);
  ASSERT_EQ(ftruncate(file, 0), 0);
  EXPECT_THAT(fault_in("peek", pointer + 5000), IsFault(Reason::kBusError, "truncated"));
  expect_recovery();
  munmap(mapping, 8192);
  close(file);
}

class InPlace : public ProcessTest {
 protected:
  void allocate(std::size_t size) {
    memory = ShareableMemory::allocate(size);
    ASSERT_NE(memory, nullptr);
    bytes = memory->bytes();
    std::ranges::fill(bytes, std::byte{3});
  }

  Word lend_slice(std::span<std::byte> slice, bool writable = true) {
    return lend_part({bytes, true, nullptr, memory}, slice, writable);
  }

  // What the runtime gets for a moment, a hostile library can keep.
  std::int64_t take_file(Word pointer) {
    call("peek", pointer);
    return static_cast<std::int64_t>(
        call("ask_about_file", CHERI_JNI_OPEN_LOAN, round_down(pointer, CHERI_JNI_PAGE), 0, 0, -1));
  }

  std::shared_ptr<ShareableMemory> memory;
  std::span<std::byte> bytes;
};

TEST_F(InPlace, ALargeBufferTakesNoMemoryAndNoWorkLater) {
  start("memory", "memory = \"8M\"");
  allocate(32 << 20);
  const Word pointer = lend_slice(bytes);
  call("fill", pointer + (10 << 20), 9, 12 << 20);
  EXPECT_EQ(bytes[21 << 20], std::byte{9});
  EXPECT_LT(instance->usage().memory, Word{4} << 20);
  for (int i = 0; i < 100; ++i) {
    call("add", 0, 0);
  }
  EXPECT_FALSE(instance->borrowed_buffers()->has_any());
}

TEST_F(InPlace, AtomicsOfBothSidesAddUp) {
  start("memory");
  allocate(8);
  const std::atomic_ref counter(*reinterpret_cast<Word*>(bytes.data()));
  counter = 0;
  std::atomic<Word> own = 0;
  std::jthread other([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++own) {
      ++counter;
    }
  });
  call("count_atomically", lend_slice(bytes), 1'000'000);
  other = {};
  EXPECT_EQ(counter, own + 1'000'000);
}

TEST_F(InPlace, TheKernelReachesOneThatIsUntouched) {
  start("memory");
  allocate(1 << 18);
  const std::shared_ptr<ShareableMemory> source = memory;
  const Word from = lend_slice(bytes, false);
  allocate(1 << 18);
  const Word to = lend_slice(bytes);
  for (const std::byte value : {std::byte{5}, std::byte{6}}) {
    std::ranges::fill(source->bytes(), value);
    EXPECT_EQ(call("copy_through_file", lend_path("file"), from, to, bytes.size(), 0), 1U);
    EXPECT_EQ(std::ranges::count(bytes, value), std::ssize(bytes));
  }
}

TEST_F(InPlace, AnOverrunIsFound) {
  start("memory");
  allocate(10);
  EXPECT_THAT(fault_in("poke", lend_slice(bytes) + 10, 0), IsFault(Reason::kOutOfBounds, "offset 10 of byte[10]"));
  expect_recovery();
  const Word pointer = lend_slice(bytes);
  call("poke", pointer + 9, 0);
  EXPECT_THAT(fault_in("poke", pointer + 16, 0), IsFault(Reason::kOutOfBounds, "offset 16 of byte[10]"));
}

TEST_F(InPlace, ASliceGivesAwayNothingElse) {
  start("hostile");
  allocate(1 << 20);
  const Word pointer = lend_slice(bytes.subspan(100, 500'000));
  EXPECT_EQ(take_file(pointer), -ENOENT);
  EXPECT_EQ(call("peek", pointer), 3U);
  EXPECT_NE(call("peek", pointer - 1), 3U);
  EXPECT_NE(call("peek", pointer + 500'000), 3U);
  EXPECT_THAT(fault_in("peek", pointer + 900'000), IsFault(Reason::kOutOfBounds, "offset 900000 of byte[500000]"));
}

TEST_F(InPlace, TheBytesOfAnEarlierBufferAreGone) {
  start("memory");
  allocate(100'000);
  const std::byte* end = std::to_address(bytes.end());
  memory.reset();
  allocate(99'008);
  ASSERT_EQ(std::to_address(bytes.end()), end);
  EXPECT_NE(call("peek", lend_slice(bytes) - 500), 3U);
}

TEST_F(InPlace, AReadOnlyOneCannotBeWrittenInAnyWay) {
  start("hostile");
  allocate(1 << 16);
  const Word pointer = lend_slice(bytes, false);
  const std::int64_t file = take_file(pointer);
  ASSERT_GT(file, 0);
  EXPECT_EQ(call("can_write_through", file), 0U);
  EXPECT_THAT(fault_in("lift_protection_and_write", pointer), IsFault(Reason::kPermission, "read-only byte[65536]"));
  EXPECT_THAT(bytes, Each(std::byte{3}));
  expect_recovery();
}

TEST_F(InPlace, AReadOnlyOneGainsAWritableSlice) {
  start("memory");
  allocate(1 << 18);
  const Word whole = lend_slice(bytes, false);
  EXPECT_EQ(call("peek", whole + 200'000), 3U);
  EXPECT_EQ(call("poke_then_peek", lend_slice(bytes.subspan(8, 8)), 6, whole + 8), 6U);
  EXPECT_EQ(bytes[8], std::byte{6});
  EXPECT_THAT(fault_in("poke", whole + 200'000, 1), IsFault(Reason::kPermission, "read-only"));
}

TEST_F(InPlace, ATruncatedOneIsZerosToTheJvm) {
  start("hostile");
  allocate(1 << 16);
  const std::int64_t file = take_file(lend_slice(bytes));
  EXPECT_EQ(static_cast<std::int64_t>(call("resize", file, 1 << 30)), -EPERM);
  EXPECT_THAT(log_of([&] {
                EXPECT_EQ(call("resize", file, 0), 0U);
                EXPECT_THAT(bytes, Each(std::byte{0}));
              }),
              HasSubstr("destroyed a direct buffer of 65536 bytes"));
  restart();
  call("poke", lend_slice(bytes), 4);
  EXPECT_EQ(bytes[0], std::byte{4});
}

TEST_F(InPlace, AFreedOneIsGoneFromEveryMapping) {
  start("hostile");
  allocate(1 << 16);
  const Word pointer = lend_slice(bytes);
  const Word own = call("map_descriptor", take_file(pointer), PROT_READ);
  EXPECT_EQ(call("peek", own), 3U);
  loans().end(bytes.data());
  memory.reset();
  EXPECT_THAT(fault_in("peek", own), IsFault(Reason::kBusError, "SIGBUS"));
  expect_recovery();
}

TEST_F(InPlace, RevokingSparesOnlyASandboxThatLetsGo) {
  start("hostile");
  allocate(1 << 16);
  Word pointer = lend_slice(bytes);
  call("poke", pointer, 1);
  instance->borrowed_buffers()->revoke();
  EXPECT_EQ(call("add", 2, 3), 5U);
  EXPECT_THAT(fault_in("poke", pointer, 2), IsFault(Reason::kUseAfterFree, "no longer on loan"));
  for (const bool keeps_descriptor : {true, false}) {
    expect_recovery();
    pointer = lend_slice(bytes);
    const std::int64_t file = take_file(pointer);
    if (!keeps_descriptor) {
      call("map_descriptor", file, PROT_READ);
      call("close_descriptor", file);
    }
    instance->borrowed_buffers()->revoke();
    EXPECT_THAT(fault_in("add", 2, 3), IsFault(Reason::kTerminated, "still has a direct buffer mapped"));
  }
  EXPECT_EQ(bytes[0], std::byte{1});
}

}  // namespace
}  // namespace cheri_jni::binary::process
