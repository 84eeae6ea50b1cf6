#include "jvm/agent/instance/entry_table.h"

#include <gtest/gtest.h>

#include <thread>

namespace cheri_jni::agent {
namespace {

std::optional<Word> value_at(const EntryTable& table, std::size_t index) {
  const std::optional<EntryPoint> entry = table.find(index);
  return entry ? std::optional(entry->value) : std::nullopt;
}

TEST(EntryTableTest, TellsZeroFromNone) {
  EntryTable table;
  EXPECT_EQ(value_at(table, 3), std::nullopt);
  table.set(3, EntryPoint{0});
  EXPECT_EQ(value_at(table, 3), Word{0});
  EXPECT_EQ(value_at(table, 2), std::nullopt);
  EXPECT_EQ(value_at(table, 1000), std::nullopt);
  table.set(3, std::nullopt);
  EXPECT_EQ(value_at(table, 3), std::nullopt);
}

TEST(EntryTableTest, ClearingLeavesNothingForTheNextUser) {
  EntryTable table;
  table.set(0, EntryPoint{7});
  EXPECT_FALSE(table.is_empty());
  table.clear();
  EXPECT_TRUE(table.is_empty());
  table.set(1, EntryPoint{8});
  EXPECT_EQ(value_at(table, 0), std::nullopt);
}

TEST(EntryTableTest, AReaderKeepsSeeingAnEntryWhileTheTableGrows) {
  constexpr std::size_t kLast = 20'000;
  EntryTable table;
  table.set(0, EntryPoint{7});
  const std::jthread writer([&] {
    for (std::size_t index = 1; index <= kLast; ++index) {
      table.set(index, EntryPoint{index});
    }
  });
  while (!table.find(kLast)) {
    ASSERT_EQ(value_at(table, 0), Word{7});
    std::this_thread::yield();
  }
  EXPECT_EQ(value_at(table, kLast / 2), kLast / 2);
}

}  // namespace
}  // namespace cheri_jni::agent
