// The tables of handles. None looks at the objects that it holds, so these need no JVM.
#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <set>

#include "jvm/boundary/handles/globals.h"
#include "jvm/boundary/handles/locals.h"
#include "jvm/boundary/handles/members.h"
#include "jvm/boundary/handles/primitive_array.h"

namespace cheri_jni::boundary {
namespace {

template <typename Action>
std::optional<Reason> reason_of(const Action& action) {
  try {
    action();
    return std::nullopt;
  } catch (const Fault& fault) {
    return fault.reason();
  }
}

TEST(HandleSource, NoTwoSourcesGiveTheSameHandle) {
  HandleSource sources[2];
  std::set<Word> seen;
  for (int index = 0; index < 20'000; ++index) {  // Several batches each.
    const Word handle = sources[index % 2].next(HandleKind::kWeak);
    ASSERT_TRUE(has_handle_tag(handle));
    ASSERT_EQ(kind_of(handle), HandleKind::kWeak);
    ASSERT_TRUE(seen.insert(handle).second);
  }
}

TEST(Locals, AHandleWithAnyBitChangedNamesNothing) {
  Locals locals;
  const Local& local = locals.add(nullptr, 1, 1);
  EXPECT_EQ(locals.find(local.handle), &local);
  for (int bit = 0; bit < 64; ++bit) {
    EXPECT_EQ(locals.find(local.handle ^ Word{1} << bit), nullptr) << bit;
  }
  EXPECT_EQ(locals.find(0), nullptr);
}

TEST(Locals, AnEndedHandleNeverNamesALaterObject) {
  Locals locals;
  Local& first = locals.add(nullptr, 1, 1);
  const Word ended = first.handle;
  locals.remove(first);
  for (int index = 0; index < 1000; ++index) {
    Local& later = locals.add(nullptr, 1, 1);
    ASSERT_EQ(locals.find(ended), nullptr);
    locals.remove(later);
  }
}

TEST(Locals, KeepsEntriesInPlaceAndInOrderAsItGrows) {
  Locals locals;
  std::vector<Local*> all(5000);
  std::ranges::generate(all, [&] { return &locals.add(nullptr, 1, 1); });
  for (; !all.empty(); all.pop_back()) {
    locals.trim();
    ASSERT_EQ(locals.newest(), all.back());
    ASSERT_EQ(locals.find(all.back()->handle), all.back());
    locals.remove(*all.back());
  }
  locals.trim();
  EXPECT_EQ(locals.size(), 0U);
  EXPECT_EQ(locals.newest()->frame, 0U);
}

TEST(Quota, RefusesAtItsLimitUntilSomethingIsReleased) {
  Quota quota(1);
  std::optional<Quota::Place> place = quota.admit(quota.epoch());
  EXPECT_EQ(reason_of([&] { return quota.admit(quota.epoch()); }), Reason::kLimitExceeded);
  place.reset();
  EXPECT_TRUE(quota.is_empty());
  EXPECT_EQ(reason_of([&] { return quota.admit(quota.epoch()); }), std::nullopt);
}

TEST(Quota, RefusesWhatWasMadeBeforeARevocationOrByAnotherInstance) {
  Quota quota(8);
  const Quota other(8);
  const std::uint64_t before = quota.epoch();
  quota.renew_epoch();
  EXPECT_EQ(reason_of([&] { return quota.admit(before); }), Reason::kInvalidHandle);
  EXPECT_EQ(reason_of([&] { return quota.admit(other.epoch()); }), Reason::kInvalidHandle);
  EXPECT_TRUE(quota.is_empty());
}

class GlobalsTest : public testing::Test {
 protected:
  Word add() { return globals_.add({}, {}, 10, quota_.epoch())->handle; }

  Quota quota_{100};
  Globals globals_{quota_};
};

TEST_F(GlobalsTest, RemovingEndsAHandleOnceAndGivesBackItsCost) {
  const Word handle = add();
  EXPECT_EQ(globals_.made_bytes(), 10U);
  EXPECT_FALSE(globals_.remove(handle ^ 1));
  EXPECT_TRUE(globals_.remove(handle));
  EXPECT_FALSE(globals_.remove(handle));
  EXPECT_EQ(globals_.made_bytes(), 0U);
  EXPECT_TRUE(quota_.is_empty());
  add();
  EXPECT_EQ(globals_.find(handle), nullptr);
}

TEST_F(GlobalsTest, AnEntryInUseIsNeitherScannedNorReused) {
  const Word handle = add();
  const PinnedGlobal pinned = globals_.find(handle);
  std::vector<Word> idle;
  globals_.list_idle(idle);
  EXPECT_TRUE(idle.empty());
  globals_.remove(handle);
  EXPECT_NE(globals_.find(add()).get(), pinned.get());
}

TEST_F(GlobalsTest, HoldsAsManyAsTheQuotaAllows) {
  std::vector<Word> handles(quota_.limit());
  std::ranges::generate(handles, [&] { return add(); });
  EXPECT_EQ(reason_of([&] { add(); }), Reason::kLimitExceeded);
  EXPECT_TRUE(std::ranges::all_of(handles, [&](Word handle) { return globals_.find(handle) != nullptr; }));
  globals_.remove_all();
  EXPECT_TRUE(std::ranges::none_of(handles, [&](Word handle) { return globals_.find(handle) != nullptr; }));
}

TEST(Members, AnIdIsGoodOnlyUnchangedInItsOwnTableAndWhileItsClassIsLoaded) {
  char jvm_id = 0;
  const Declaration declaration{nullptr, "count", "I", kPublic, nullptr, reinterpret_cast<jfieldID>(&jvm_id)};
  const auto unseal_in = [](const Members& table, Word id) {
    return reason_of([&] { static_cast<void>(table.unseal(Untrusted<jfieldID>(id))); });
  };
  Members members;
  const Word id = members.intern(declaration).handle;
  EXPECT_EQ(members.intern(declaration).handle, id);
  EXPECT_EQ(&members.unseal(Untrusted<jfieldID>(id))->declaration, &declaration);
  for (int bit = 0; bit < 64; ++bit) {
    EXPECT_EQ(unseal_in(members, id ^ Word{1} << bit), Reason::kInvalidHandle) << bit;
  }
  EXPECT_EQ(unseal_in(members, 0), Reason::kNullPointer);
  EXPECT_EQ(unseal_in(Members(), id), Reason::kInvalidHandle);

  std::vector<std::unique_ptr<Member>> forgotten;
  members.forget({declaration.owner}, forgotten);
  EXPECT_EQ(unseal_in(members, id), Reason::kInvalidHandle);
}

TEST(Range, LiesWithinTheLengthEvenWhereASumWouldOverflow) {
  constexpr jsize kMost = std::numeric_limits<jsize>::max();
  const auto fits = [](jsize length, jsize start, jsize count) {
    return Range::within(length, GuestInteger<jsize>(start), GuestInteger<jsize>(count)).has_value();
  };
  EXPECT_TRUE(fits(4, 1, 3));
  EXPECT_TRUE(fits(4, 4, 0));
  EXPECT_FALSE(fits(4, 5, 0));
  EXPECT_FALSE(fits(4, 1, 4));
  EXPECT_FALSE(fits(4, -1, 1));
  EXPECT_FALSE(fits(4, 1, -1));
  EXPECT_FALSE(fits(kMost, kMost, kMost));
}

}  // namespace
}  // namespace cheri_jni::boundary
