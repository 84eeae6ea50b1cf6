#include <fcntl.h>
#include <langinfo.h>
#include <sys/syscall.h>

#include <fstream>

#include "libcheri-jni/abi/locale.h"
#include "libcheri-jni/abi/pointer.h"
#include "libcheri-jni/capability/testing/sandbox.h"

namespace cheri_jni::capability::testing {
namespace {

using InstanceTest = ProbeTest;

// Resident memory and page tables, in bytes.
std::int64_t footprint() {
  std::ifstream status("/proc/self/status");
  std::int64_t total = 0;
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("VmRSS:") || line.starts_with("VmPTE:")) {
      total += std::stoll(line.substr(6)) * 1024;
    }
  }
  return total;
}

std::ptrdiff_t mapping_count() {
  std::ifstream maps("/proc/self/maps");
  return std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
}

std::int64_t system_call(const Probe& probe, Word number, Word first = 0) {
  const Word words = probe.operate(CHERI_JNI_ALLOCATE_ZEROED, 48);
  probe.call("store_word", {words, first});
  return static_cast<std::int64_t>(probe.operate(CHERI_JNI_SYSTEM_CALL, number, words));
}

TEST_F(InstanceTest, FinishingRunsHandlersOnce) {
  ScriptedHost host;
  EXPECT_FALSE(probe->needs_finish());
  probe.call("count_at_exit");
  EXPECT_TRUE(probe->needs_finish());
  probe->finish(host);
  probe->finish(host);
  EXPECT_EQ(probe.call("count"), 108);
  EXPECT_EQ(host.begins, 1);

  probe.call("count_at_exit");
  ASSERT_TRUE(probe->recycle());
  EXPECT_FALSE(probe->needs_finish());
}

TEST_F(InstanceTest, OnlyAFunctionCanRunAtTheFinish) {
  expect_end(Reason::kBadIndirectCall, "0x10 is not a function that can be called from outside",
             [&] { probe.operate(CHERI_JNI_AT_FINISH, 16); });
}

TEST_F(InstanceTest, RecyclingForgetsEverything) {
  const Word block = probe.allocate(40);
  probe.call("store", {block + 36, 5});
  probe.call("store", {probe.global("scratch"), 6});
  probe.call("count");
  EXPECT_EQ(probe.call("count_per_thread"), 101);
  const std::int64_t descriptor = system_call(probe, SYS_dup, 2);
  int value = 0;
  const auto keep_alive = std::make_shared<int>();
  const Word loan = probe.lend(bytes_of(value), integers(1), keep_alive);

  ASSERT_TRUE(probe->recycle());
  EXPECT_EQ(keep_alive.use_count(), 1);
  EXPECT_EQ(probe.call("load", {probe.global("constructed")}), 0);
  probe.start();
  EXPECT_EQ(probe.call("count"), 8);
  EXPECT_EQ(probe.call("count_per_thread"), 101);
  EXPECT_EQ(probe.call("load", {probe.global("scratch")}), 0);
  EXPECT_EQ(probe.call("load", {probe.allocate(40) + 36}), 0);
  EXPECT_GT(descriptor, 2);
  EXPECT_EQ(system_call(probe, SYS_fsync, descriptor), -EBADF);
  EXPECT_EQ(probe.operate(CHERI_JNI_DESCRIBE, loan, CHERI_JNI_IS_VALID), 0);
  expect_end(Reason::kUseAfterFree, "4-byte read of memory that was freed or released, or that a reset took away",
             [&] { probe.call("load", {block}); });
}

TEST_F(InstanceTest, APointerStaysDeadThroughMoreRecyclingsThanGenerations) {
  const Word first = probe.allocate(40);
  for (unsigned round = 0; round < 3 * abi::kGenerations; ++round) {
    ASSERT_TRUE(probe->recycle());
    ASSERT_NE(probe.allocate(40), first);
  }
}

TEST_F(InstanceTest, APredecessorsPointersNameNothingEvenIfItGoesOn) {
  std::vector<Word> old = {probe.allocate(8), probe.allocate(8)};
  const Probe successor(*code, probe.get());
  probe.free(old[0]);
  old.push_back(probe.allocate(8));
  old.push_back(probe.allocate(8));
  for (int count = 0; count < 10; ++count) {
    successor.allocate(8);
  }
  for (const Word pointer : old) {
    EXPECT_EQ(successor.operate(CHERI_JNI_DESCRIBE, pointer, CHERI_JNI_IS_VALID), 0);
  }
  EXPECT_EQ(fault_of([&] { successor.call("load", {old[1]}); }).reason(), Reason::kUseAfterFree);
}

TEST_F(InstanceTest, ABlockThatAPredecessorLeftIsKnownAndItsSlotIsNotUsedAgain) {
  const Word left = probe.allocate(8);
  const Word freed = probe.allocate(8);
  probe.free(freed);
  replace();
  replace();
  for (std::uint32_t count = 0; count < 2 * abi::kGenerations; ++count) {
    const Word pointer = probe.allocate(8);
    ASSERT_NE(pointer, left);
    probe.free(pointer);
  }
  EXPECT_EQ(probe->classify(left), Address::kStale);
  EXPECT_EQ(probe->classify(left + 4), Address::kStale);
  EXPECT_EQ(probe->classify(freed), Address::kNone);
  EXPECT_EQ(probe->classify(probe.allocate(8)), Address::kOwn);
}

TEST_F(InstanceTest, APredecessorsPointerIsStaleBeforeItsSlotIsNeeded) {
  const Word old = probe.allocate(8);
  replace();
  expect_end(Reason::kUseAfterFree, "4-byte read of memory that was freed or released, or that a reset took away",
             [&] { probe.call("load", {old}); });
}

TEST_F(InstanceTest, ThreadLocalsBelongToOneThreadAndDoNotPileUp) {
  EXPECT_EQ(probe.call("count_per_thread"), 101);
  EXPECT_EQ(Probe(*code).call("count_per_thread"), 101);
  const Word identity = probe.operate(CHERI_JNI_THREAD_IDENTITY);
  const auto on_a_new_thread = [&] {
    std::thread([&] {
      EXPECT_EQ(probe.call("count_per_thread"), 101);
      EXPECT_EQ(probe.call("count_per_thread"), 102);
      EXPECT_NE(probe.operate(CHERI_JNI_THREAD_IDENTITY), identity);
    }).join();
  };
  on_a_new_thread();
  const std::uint64_t memory = probe->usage().memory;
  for (int round = 0; round < 20; ++round) {
    on_a_new_thread();
  }
  EXPECT_EQ(probe->usage().memory, memory);
  EXPECT_EQ(probe.call("count_per_thread"), 102);
  EXPECT_EQ(probe.operate(CHERI_JNI_THREAD_IDENTITY), identity);
}

TEST_F(InstanceTest, ServesSystemCallsAndThePolicysEnvironment) {
  EXPECT_EQ(system_call(probe, SYS_getpid), getpid());
  authority.granted.environment = {{"A", "b"}};
  const std::unique_ptr<SandboxClass> granted = load(kProbePath, authority);
  const Probe fresh(*granted);
  const Word size = fresh.operate(CHERI_JNI_ENVIRONMENT);
  const Word strings = fresh.allocate(size);
  EXPECT_EQ(fresh.operate(CHERI_JNI_ENVIRONMENT, strings, size), size);
  fresh.inside([&](Guest& guest) { EXPECT_EQ(guest.read_string(GuestPointer(strings), 9), "A=b"); });
}

TEST_F(InstanceTest, KnowsOnlyLocalesThatItFoundByName) {
  const Word name = probe.allocate(64);
  const auto find = [&](std::string_view wanted) {
    probe.inside([&](Guest& guest) {
      guest.write(GuestPointer(name), std::as_bytes(std::span(wanted.data(), wanted.size() + 1)));
    });
    return probe.operate(CHERI_JNI_LOCALE, CHERI_JNI_FIND_LOCALE, 0, name);
  };
  EXPECT_EQ(find("/usr/lib/locale/C.utf8"), CHERI_JNI_NO_LOCALE);
  const Word locale = find("C.utf8");
  EXPECT_EQ(locale >> CHERI_JNI_ENCODING_SHIFT, CHERI_JNI_UTF8);
  EXPECT_EQ(probe.operate(CHERI_JNI_LOCALE, CHERI_JNI_LOCALE_ITEM, locale, _NL_CTYPE_MB_CUR_MAX), 1);  // Not text.
  expect_end(Reason::kUndefinedBehavior, "asked about locale 100, which it was never given",
             [&] { probe.operate(CHERI_JNI_LOCALE, CHERI_JNI_LOCALE_NAME, 100); });
}

TEST_F(InstanceTest, AHundredThousandAreSmallAndAreReclaimed) {
  constexpr std::int64_t kBudget = (32 - 6) << 10;  // The rest is for the JVM's side.
  const std::int64_t count = kIsSanitized ? 1000 : 100'000;
  const std::int64_t before = footprint();
  const std::ptrdiff_t mappings = mapping_count();
  std::vector<Probe> probes;
  probes.reserve(count);
  for (std::int64_t index = 0; index < count; ++index) {
    const Probe& each = probes.emplace_back(*code);
    each.call("store", {each.allocate(64), each.call("count")});
  }
  const std::int64_t alive = footprint();
  EXPECT_EQ(probes.front().call("count") + probes.back().call("count"), 18);
  probes.clear();
  if (!kIsSanitized) {
    RecordProperty("bytes_each", static_cast<int>((alive - before) / count));
    EXPECT_LT((alive - before) / count, kBudget);
    EXPECT_LT(mapping_count() - mappings, 200);
    EXPECT_GE((alive - footprint()) / count, 4096);
  }
}

}  // namespace
}  // namespace cheri_jni::capability::testing
