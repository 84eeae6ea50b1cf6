// The region as a Java half uses it: by the guest's own addresses.
#include <fcntl.h>
#include <sys/mman.h>

#include <cstring>
#include <map>
#include <random>

#include "libcheri-jni/abi/region_files.h"
#include "libcheri-jni/binary/process/harness_test.h"
#include "libcheri-jni/binary/region/java_view.h"

namespace cheri_jni::binary::process {
namespace {

constexpr Word kReadWrite = PROT_READ | PROT_WRITE;

class OneAddressSpace : public ProcessTest {
 protected:
  void SetUp() override { region = LastingRegion::create(); }

  static volatile std::uint8_t& at(Word address) { return *reinterpret_cast<volatile std::uint8_t*>(address); }

  bool is_direct(Word address) {
    return region->pool().contains(address) ||
           Range{region->heap_bounds()[0], region->heap_bounds()[1]}.contains(address);
  }

  // As the Java half's checked code does.
  Word load(Word address) {
    std::byte value{};
    if (is_direct(address)) {
      return at(address);
    }
    region->read(address, {&value, 1});
    return static_cast<Word>(value);
  }

  // The first access to a heap is never direct, so this makes two.
  Word load_directly(Word address) {
    load(address);
    EXPECT_TRUE(is_direct(address));
    return load(address);
  }

  Fault refusal(Word address, bool is_write = false) {
    EXPECT_FALSE(is_direct(address));
    Fault fault = fault_of([&] { is_write ? region->locate(address, 1, true).writable : load(address); });
    EXPECT_FALSE(fault.ends_instance());
    EXPECT_EQ(call("add", 2, 3), 5U);
    return fault;
  }

  Word make_file(std::string_view name, const std::string& contents) {
    std::ofstream(text(scratch, "/", name)) << contents;
    return lend_path(name);
  }

  std::int64_t ask(cheri_jni_file_request_kind kind, Word address, Word size, bool writes, Word file) {
    return static_cast<std::int64_t>(call("ask_about_file", kind, address, size, writes, file));
  }
};

TEST_F(OneAddressSpace, HasAllOfTheLibrarysMemory) {
  start("memory");
  for (const char* kind : {"in_data", "in_bss", "in_thread_storage", "in_small_block", "in_grown_block"}) {
    const Word pointer = call(kind);
    call("poke", pointer, 7);
    EXPECT_EQ(load_directly(pointer), 7U) << kind;
    at(pointer) = 8;
    EXPECT_EQ(call("peek", pointer), 8U) << kind;
  }
  EXPECT_EQ(load_directly(call("in_constants")), Word{'c'});
  EXPECT_EQ(load(call("in_c_library")), Word{'O'});
}

TEST_F(OneAddressSpace, RefusesWhatIsNotTheSandboxs) {
  start("memory");
  const Word others = call("in_data");
  const std::unique_ptr<Instance> neighbour = std::move(instance);
  region = LastingRegion::create();
  restart();
  const Word stale = call("in_data");
  EXPECT_EQ(load_directly(stale), Word{'d'});
  EXPECT_THAT(fault_in("peek", 0), IsFault(Reason::kNullPointer, ""));
  EXPECT_FALSE(is_direct(stale));
  restart();
  load_directly(call("in_data"));
  const auto jvms = std::make_unique<int>();
  EXPECT_THAT(refusal(8), IsFault(Reason::kNullPointer, "null pointer"));
  EXPECT_THAT(refusal(stale), IsFault(Reason::kUseAfterFree, "before the sandbox was restarted"));
  EXPECT_THAT(refusal(others), IsFault(Reason::kInvalidPointer, "outside the sandbox's memory"));
  EXPECT_THAT(refusal(reinterpret_cast<Word>(jvms.get()), true), IsFault(Reason::kInvalidPointer, "outside"));
  EXPECT_THAT(refusal(call("in_c_library"), true), IsFault(Reason::kPermission, "read-only"));

  // An access that was checked before the restart.
  at(stale) = 1;
  at(stale + (Word{20} << 30)) = 1;
  EXPECT_EQ(call("peek", call("in_data")), Word{'d'});
}

TEST_F(OneAddressSpace, KeepsThePoolAcrossRestarts) {
  const std::shared_ptr<std::byte> early = region->allocate(100);
  *early = std::byte{4};
  start("memory");
  const std::shared_ptr<std::byte> large = region->allocate(600 << 20);
  const auto first = reinterpret_cast<Word>(early.get());
  const Word last = reinterpret_cast<Word>(large.get()) + (600 << 20) - 1;
  for (Word value = 5; value < 8; ++value) {
    EXPECT_EQ(call("poke_then_peek", last, value, first), value - 1);
    EXPECT_EQ(load(last), value);
    at(first) = value;
    instance->terminate({Reason::kTerminated, "enough"});
    restart();
  }
}

TEST_F(OneAddressSpace, HoldsThePoolToTheLimitAndOutOfTheGuestsHands) {
  start("memory", "memory = \"8M\"");
  std::shared_ptr<std::byte> block = region->allocate(6 << 20);
  const auto begin = reinterpret_cast<Word>(block.get());
  EXPECT_EQ(region->allocate(3 << 20), nullptr);
  call("fill", begin, 0xFF, 8 << 20);
  EXPECT_THAT(fault_in("poke", begin + (8 << 20), 1), IsFault(Reason::kCrash, "not accessible"));
  expect_recovery();
  EXPECT_EQ(load(begin + (7 << 20)), 0U);
  EXPECT_EQ(load(begin + (9 << 20)), 0U);
  block.reset();
  EXPECT_FALSE(region->owns(begin));
  EXPECT_EQ(reinterpret_cast<Word>(region->allocate(8 << 20).get()), begin);
}

TEST_F(OneAddressSpace, NeverGivesAByteOfThePoolTwice) {
  std::mt19937 random(1);
  std::map<std::byte*, std::pair<std::shared_ptr<std::byte>, std::size_t>> blocks;
  for (int step = 0; step < 5000; ++step) {
    const std::size_t size = 1 + random() % (1U << random() % 26);
    std::shared_ptr<std::byte> block = region->allocate(size);
    std::byte* begin = block.get();
    const auto next = blocks.lower_bound(begin);
    ASSERT_TRUE(region->is_in_pool(reinterpret_cast<Word>(begin), size));
    ASSERT_TRUE(next == blocks.end() || begin + size <= next->first);
    ASSERT_TRUE(next == blocks.begin() || std::prev(next)->first + std::prev(next)->second.second <= begin);
    blocks[begin] = {std::move(block), size};
    if (random() % 5 < 4) {
      blocks.erase(std::next(blocks.begin(), static_cast<std::ptrdiff_t>(random() % blocks.size())));
    }
  }
}

TEST_F(OneAddressSpace, KeepsTheJavaHalfsLoansButNotAnInstances) {
  std::array<std::byte, 32> whole{std::byte{1}};
  std::array<std::byte, 32> other{};
  const Word lasting =
      region->loans()
          .lend(LoanTable::kJavaHalf, {whole, true, nullptr, nullptr}, whole.data(), bytes_terms(8, false), 1)
          .value_or(0);
  start("memory");
  const Word brief = lend_buffer(other);
  EXPECT_EQ(region->locate(brief + 4, 4, true).address, &other[4]);
  instance->terminate({Reason::kTerminated, "enough"});
  restart();
  EXPECT_EQ(call("peek", lasting), 1U);
  EXPECT_EQ(load(lasting), 1U);
  EXPECT_THAT(refusal(lasting, true), IsFault(Reason::kPermission, "read-only buffer"));
  EXPECT_THAT(refusal(lasting + 8), IsFault(Reason::kOutOfBounds, "offset 8 of read-only byte[8]"));
  EXPECT_THAT(refusal(brief), IsFault(Reason::kUseAfterFree, "no longer on loan"));
  EXPECT_THAT(fault_in("peek", brief), IsFault(Reason::kUseAfterFree, "before the sandbox was restarted"));
  instance.reset();
}

TEST_F(OneAddressSpace, FollowsAMappedFile) {
  start("memory");
  const Word path = make_file("file", std::string(4096, 'a') + std::string(4096, 'b'));
  Word pages = call("map_file", path, 4096, PROT_READ, MAP_SHARED);
  EXPECT_EQ(load_directly(pages), Word{'a'});
  at(pages) = 'x';
  EXPECT_EQ(read_file("file")[0], 'a');

  EXPECT_EQ(call("protect", pages, 4096, kReadWrite), 1U);
  at(pages + 1) = 'y';
  EXPECT_EQ(read_file("file").substr(0, 2), "ay");
  call("in_mapping");
  const Word old = std::exchange(pages, call("remap", pages, 4096, 8192));
  EXPECT_NE(pages, old);
  EXPECT_EQ(load_directly(pages + 4096), Word{'b'});
  at(old + 2) = 'z';
  EXPECT_EQ(call("unmap", pages, 8192), 1U);
  at(pages + 2) = 'z';
  EXPECT_EQ(read_file("file").substr(0, 3), "aya");
}

TEST_F(OneAddressSpace, SeesWhatTheLibraryWritesToAPrivateMapping) {
  start("memory");
  const Word path = make_file("file", "abc");
  for (const Word protection : {kReadWrite, Word{PROT_READ}}) {
    load_directly(call("in_data"));
    const Word pages = call("map_file", path, 4096, protection, MAP_PRIVATE);
    EXPECT_EQ(load(pages), Word{'a'});
    call("protect", pages, 4096, kReadWrite);
    call("poke", pages, 'p');
    EXPECT_EQ(load(pages), Word{'p'});
    *region->locate(pages + 1, 1, true).address = std::byte{'q'};
    EXPECT_EQ(call("peek", pages + 1), Word{'q'});
    EXPECT_EQ(load_directly(pages + 2), Word{'c'});
  }
  EXPECT_EQ(read_file("file"), "abc");
}

TEST_F(OneAddressSpace, SurvivesATruncatedFile) {
  start("memory");
  const Word pages = call("in_mapped_file", lend_path("file"));
  call("poke", pages, 1);
  EXPECT_EQ(load_directly(pages), 1U);
  std::filesystem::resize_file(scratch + "/file", 0);
  ::testing::internal::CaptureStderr();
  EXPECT_EQ(load(pages), 0U);
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("beyond the end of its file"));
  EXPECT_THAT(fault_in("add", 2, 3), IsFault(Reason::kBusError, "beyond the end of a file"));
  expect_recovery();
}

TEST_F(OneAddressSpace, LetsGoOfFilesAndKeepsTheJvmsLocks) {
  start("memory");
  const Word path = make_file("file", "abc");
  const Descriptor locked(open((scratch + "/file").c_str(), O_RDWR));
  const Descriptor other(open((scratch + "/file").c_str(), O_RDWR));
  struct flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 0, .l_len = 0, .l_pid = 0};
  ASSERT_EQ(fcntl(locked.get(), F_SETLK, &lock), 0);
  const Word pages = call("map_file", path, 4096, kReadWrite, MAP_SHARED);
  const LastingRegion::Place kept = region->locate(pages, 3, true);
  instance.reset();
  *kept.address = std::byte{'x'};
  ASSERT_EQ(fcntl(other.get(), F_OFD_GETLK, &lock), 0);
  EXPECT_EQ(lock.l_type, F_WRLCK);
  EXPECT_EQ(read_file("file"), "abc");
}

TEST_F(OneAddressSpace, MapsOnlyInTheHeapAndWithTheGuestsRights) {
  start("hostile");
  const Word file = call("open_path", make_file("file", "abc"), O_RDONLY);
  const Word page = round_up(call("allocate", 8192), CHERI_JNI_PAGE);
  alignas(CHERI_JNI_PAGE) static std::array<char, CHERI_JNI_PAGE> jvms{'j'};
  for (const auto kind : {CHERI_JNI_SHOW_FILE, CHERI_JNI_RESTORE}) {
    EXPECT_EQ(ask(kind, reinterpret_cast<Word>(jvms.data()), 4096, false, file), -EINVAL);
    EXPECT_EQ(ask(kind, region->pool().end - 4096, 4096, false, file), -EINVAL);
    EXPECT_EQ(ask(kind, page, Word{1} << 40, false, file), -EINVAL);
    EXPECT_EQ(ask(kind, page, -page + 4096, false, file), -EINVAL);
  }
  EXPECT_EQ(jvms[0], 'j');
  EXPECT_EQ(ask(CHERI_JNI_SHOW_FILE, page, 4096, true, file), -EACCES);
  EXPECT_EQ(ask(CHERI_JNI_SHOW_FILE, page, 4096, false, CHERI_JNI_EVENT_DESCRIPTOR), -ENODEV);
  EXPECT_EQ(load_directly(page), 0U);
  EXPECT_EQ(ask(CHERI_JNI_SHOW_FILE, page, 4096, false, file), 0);
  EXPECT_EQ(load(page), Word{'a'});
}

TEST_F(OneAddressSpace, ShowsNoHugePages) {
  const Descriptor file(memfd_create("huge", MFD_CLOEXEC | MFD_HUGETLB));
  if (!file.is_open()) {
    GTEST_SKIP() << "this kernel has no huge pages";
  }
  const Range page{region->heaps().begin, region->heaps().begin + CHERI_JNI_PAGE};
  void* heap = mmap(nullptr, page.size(), kReadWrite, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  {
    JavaView view("test", region->reserve_heap(page), static_cast<std::byte*>(heap));
    at(page.begin) = 7;
    EXPECT_EQ(view.show_file(page, file.get(), 0, true), ENODEV);
    EXPECT_EQ(at(page.begin), 7);
  }
  munmap(heap, page.size());
}

TEST_F(OneAddressSpace, LimitsTheJvmsMappingsAndStillShowsEveryFile) {
  start("memory");
  const Word path = make_file("file", "abc");
  Word last = 0;
  for (int count = 0; count < 2060; ++count) {
    last = call("map_file", path, 4096, PROT_READ, MAP_SHARED);
  }
  std::ifstream maps("/proc/self/maps");
  int mapped = 0;
  for (std::string line; std::getline(maps, line);) {
    mapped += line.ends_with(scratch + "/file") ? 1 : 0;
  }
  EXPECT_THAT(mapped, ::testing::AllOf(::testing::Gt(2000), ::testing::Le(2048)));
  EXPECT_EQ(load(last), Word{'a'});
  EXPECT_EQ(load(last), Word{'a'});
  EXPECT_THAT(refusal(last, true), IsFault(Reason::kPermission, "one file too many"));
}

}  // namespace
}  // namespace cheri_jni::binary::process
