#include <cstring>
#include <latch>

#include "libcheri-jni/binary/process/harness_test.h"

namespace cheri_jni::binary::process {
namespace {

class Memory : public ProcessTest {
 protected:
  SharedMemory share(Word pointer, std::size_t size) {
    SharedMemory shared{};
    with_guest([&](Guest& guest) { shared = guest.share(GuestPointer(pointer), size); });
    return shared;
  }

  std::optional<std::string> read_string(Word pointer, std::size_t limit) {
    std::optional<std::string> found;
    with_guest([&](Guest& guest) { found = guest.read_string(GuestPointer(pointer), limit); });
    return found;
  }
};

TEST_F(Memory, OfEveryKindIsSharedBothWays) {
  start("memory");
  for (const char* kind : {"in_data", "in_bss", "in_thread_storage", "in_small_block", "in_large_block",
                           "in_grown_block", "in_mapping", "in_shared_mapping", "in_raw_mapping"}) {
    const Word pointer = call(kind);
    const SharedMemory shared = share(pointer, 64);
    EXPECT_TRUE(shared.writable) << kind;
    EXPECT_EQ(reinterpret_cast<Word>(shared.bytes.unchecked().data()), pointer) << kind;
    shared.bytes.unchecked()[3] = std::byte{33};
    EXPECT_EQ(call("peek", pointer + 3), 33U) << kind;
    call("poke", pointer + 63, 44);
    EXPECT_EQ(shared.bytes.unchecked()[63], std::byte{44}) << kind;
  }
}

TEST_F(Memory, OnTheStackIsShared) {
  start("memory");
  on_host_call = [](Guest& guest, Word pointer) {
    guest.share(GuestPointer(pointer), 16).bytes.unchecked()[0] <<= 1;
    return Word{0};
  };
  EXPECT_EQ(call("lend_stack_to_host"), 10U);
}

// With so many threads, malloc has them share arenas: also its first one, which is older than the heap.
TEST_F(Memory, OfEveryArenaIsShared) {
  start("memory");
  std::vector<Word> blocks(70);
  std::latch all_have_one(std::ssize(blocks));
  std::vector<std::jthread> threads;
  threads.reserve(blocks.size());
  for (Word& block : blocks) {
    threads.emplace_back([&] {
      block = call("in_small_block");
      all_have_one.arrive_and_wait();
    });
  }
  threads.clear();
  for (const Word block : blocks) {
    EXPECT_TRUE(share(block, 64).writable);
  }
}

TEST_F(Memory, OfConstantsIsSharedReadOnly) {
  start("memory");
  for (const auto& [kind, expected] : {std::pair{"in_constants", "constant text"}, {"in_c_library", "Operation not"}}) {
    const SharedMemory shared = share(call(kind), 13);
    EXPECT_FALSE(shared.writable);
    EXPECT_EQ(std::memcmp(shared.bytes.unchecked().data(), expected, 13), 0);
    EXPECT_THAT(read_string(call(kind), 100).value_or(""), HasSubstr(expected));
  }
}

TEST_F(Memory, ThatIsSharedOutlivesTheInstance) {
  start("memory");
  const Word pointer = call("in_large_block") + (8 << 20);
  call("fill", pointer, 7, 1 << 20);
  const SharedMemory shared = share(pointer, 1 << 20);
  restart();
  EXPECT_EQ(std::ranges::count(shared.bytes.unchecked(), std::byte{7}), 1 << 20);
  std::ranges::fill(shared.bytes.unchecked(), std::byte{1});
}

TEST_F(Memory, OfAMappedFileIsCopiedAndShared) {
  start("memory");
  const Word pointer = call("in_mapped_file", lend_path("file"));
  const std::vector<std::byte> written(100'000, std::byte{9});
  std::vector<std::byte> read(written.size());
  with_guest([&](Guest& guest) {
    guest.write(GuestPointer(pointer + 5), written);
    guest.read(GuestPointer(pointer + 5), read);
  });
  EXPECT_EQ(read, written);
  EXPECT_EQ(call("peek", pointer + 100'004), 9U);
  const SharedMemory shared = share(pointer, 16);
  EXPECT_TRUE(shared.writable);
  EXPECT_EQ(shared.bytes.unchecked()[5], std::byte{9});
  shared.bytes.unchecked()[0] = std::byte{'j'};
  EXPECT_EQ(call("peek", pointer), Word{'j'});
  EXPECT_EQ(read_file("file")[0], 'j');
}

TEST_F(Memory, OfAPrivateMappingFollowsItsFile) {
  start("memory");
  std::fstream file(scratch + "/file", std::ios::out);
  file << "old" << std::flush;
  const Word pointer = call("in_private_mapping", lend_path("file"));
  EXPECT_EQ(read_string(pointer, 10), "old");
  file.seekp(0) << "new" << std::flush;
  EXPECT_EQ(read_string(pointer, 10), "new");
  const SharedMemory shared = share(pointer, 3);
  EXPECT_FALSE(shared.writable);
  file.seekp(0) << "two" << std::flush;
  EXPECT_EQ(std::memcmp(shared.bytes.unchecked().data(), "two", 3), 0);
}

TEST_F(Memory, OnLoanIsNotShared) {
  start("memory");
  EXPECT_THAT(fault_of([&] { share(lend(bytes_terms(16)).pointer, 16); }), IsFault(Reason::kPermission, "on loan"));
}

TEST_F(Memory, ThatTheSandboxCannotAccessIsRefused) {
  start("memory");
  std::array<std::byte, 8> word{};
  const auto refusal = [&](const std::function<void(Guest&)>& action) {
    Fault fault = fault_of([&] { with_guest(action); });
    expect_recovery();
    return fault;
  };
  EXPECT_THAT(refusal([&](Guest& guest) { guest.read(GuestPointer(8), word); }), IsFault(Reason::kNullPointer, "read"));
  EXPECT_THAT(refusal([&](Guest& guest) { guest.read(GuestPointer(-Word{4}), word); }),
              IsFault(Reason::kInvalidPointer, "no address"));
  Word pointer = call("before_a_hole", 'x');
  EXPECT_THAT(refusal([&](Guest& guest) { guest.write(GuestPointer(pointer + 4092), word); }),
              IsFault(Reason::kOutOfBounds, text("write at ", hexadecimal(pointer + 4096))));
  pointer = call("before_a_hole", 'x');
  EXPECT_THAT(refusal([&](Guest& guest) { guest.share(GuestPointer(pointer), 4097); }),
              IsFault(Reason::kOutOfBounds, text("read at ", hexadecimal(pointer + 4096))));
  pointer = call("in_constants");
  EXPECT_THAT(refusal([&](Guest& guest) { guest.write(GuestPointer(pointer), word); }),
              IsFault(Reason::kPermission, "read-only"));
}

TEST_F(Memory, StringsEndAtTheirLimitOrTheirPage) {
  start("memory");
  const Word page = call("before_a_hole", 'x');
  call("poke", page + 4095, 0);
  EXPECT_EQ(read_string(page, 4095), std::string(4095, 'x'));
  EXPECT_EQ(read_string(page, 4094), std::nullopt);
  EXPECT_EQ(read_string(page + 4095, 0), "");
  call("poke", page + 4095, 'x');
  EXPECT_THAT(fault_of([&] { read_string(page, 10'000); }), IsFault(Reason::kOutOfBounds, "read"));
}

TEST_F(Memory, MappingsBehaveAsPrivateOnesDo) {
  start("memory");
  for (const unsigned seed : {1, 2, 3}) {
    EXPECT_EQ(call("check_mappings", seed), 0U) << seed;
  }
  EXPECT_EQ(call("run_generated_code"), 42U);
}

TEST_F(Memory, IsLimitedByUseAndNotByReservation) {
  start("memory", "memory = \"16M\"");
  call("fill", call("in_large_block"), 1, 4 << 20);
  EXPECT_GT(instance->usage().memory, Word{4} << 20);
  EXPECT_LT(instance->usage().memory, Word{8} << 20);
  EXPECT_THAT(fault_in("hog_memory"), IsFault(Reason::kLimitExceeded, "memory limit of 16777216 bytes"));
  expect_recovery();
}

}  // namespace
}  // namespace cheri_jni::binary::process
