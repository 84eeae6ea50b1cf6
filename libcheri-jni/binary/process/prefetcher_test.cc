// The shortcuts of abi/process_shortcuts.h, against a host that counts what crosses.
#include <numeric>

#include "libcheri-jni/abi/operations.h"
#include "libcheri-jni/binary/process/harness_test.h"

namespace cheri_jni::binary::process {
namespace {

// By their places in JNI's table.
constexpr Word kDeleteLocalRef = CHERI_JNI_ENV_FUNCTION + 23;
constexpr Word kGetIntField = CHERI_JNI_ENV_FUNCTION + 100;
constexpr Word kGetStringUtfChars = CHERI_JNI_ENV_FUNCTION + 169;
constexpr Word kReleaseStringUtfChars = CHERI_JNI_ENV_FUNCTION + 170;
constexpr Word kGetArrayLength = CHERI_JNI_ENV_FUNCTION + 171;
constexpr Word kNewByteArray = CHERI_JNI_ENV_FUNCTION + 176;
constexpr Word kGetByteArrayElements = CHERI_JNI_ENV_FUNCTION + 184;
constexpr Word kReleaseByteArrayElements = CHERI_JNI_ENV_FUNCTION + 192;
constexpr Word kSetByteArrayRegion = CHERI_JNI_ENV_FUNCTION + 208;
constexpr Word kSetIntArrayRegion = CHERI_JNI_ENV_FUNCTION + 211;
constexpr Word kReleasePrimitiveArrayCritical = CHERI_JNI_ENV_FUNCTION + 223;
constexpr Word kExceptionCheck = CHERI_JNI_ENV_FUNCTION + 228;

class Shortcuts : public ProcessTest {
 protected:
  Shortcuts() { start("shortcuts"); }

  Word serve(Guest& guest, Word operation, const HostArguments& arguments) override {
    if (operation == kGetByteArrayElements) {
      return guest.lend_copy({arguments[0], true, "byte", 1}).pointer;
    }
    if (operation == kReleaseStringUtfChars) {
      released.push_back(arguments[1]);
    }
    served.push_back(arguments[0]);
    return 2 * arguments[0];
  }
  bool is_settled() override { return settled; }
  std::optional<Word> prefetch(Word operation, Word argument) override {
    return operation == kGetArrayLength || operation == kGetStringUtfChars ? std::optional(2 * argument) : std::nullopt;
  }

  // How many of 20 calls had to ask.
  std::size_t count_crossings(Word operation) {
    served.clear();
    for (Word argument = 1; argument <= 20; ++argument) {
      EXPECT_EQ(call("ask", operation, argument, 0), 2 * argument);
    }
    return served.size();
  }

  std::vector<Word> served;
  std::vector<Word> released;
  bool settled = true;
};

TEST_F(Shortcuts, OnlyAConstantIsPrefetched) {
  EXPECT_EQ(count_crossings(kGetArrayLength), 1U);
  EXPECT_EQ(count_crossings(kGetIntField), 20U);
}

TEST_F(Shortcuts, AnAnswerIsOnlyForItsArgument) {
  count_crossings(kGetArrayLength);
  EXPECT_EQ(call("ask", kGetArrayLength, 50, 1), 102U);
}

TEST_F(Shortcuts, AnArgumentOnTheStackHasItsAnswerToo) {
  for (Word argument = 1; argument <= 20; ++argument) {
    const Word stack[] = {0, argument};
    EXPECT_EQ(instance->call(entry("ask_about_eighth"), {{kGetArrayLength}, {}, stack, 2}, *this).integer,
              2 * argument);
  }
  EXPECT_EQ(served.size(), 1U);
}

// A critical section keeps its writes in any mode. And once the library has released an array, another of its threads
// may delete the global reference that named it.
TEST_F(Shortcuts, TheReleaseOfAnArrayIsNeverPostponed) {
  constexpr Word kAbort = 2;
  call("ask_often", kDeleteLocalRef, 1000);
  const Word loan = call("ask", kGetByteArrayElements, 16, 0);
  EXPECT_EQ(call("release", kReleaseByteArrayElements, loan, kAbort), 2U);
  EXPECT_EQ(call("release", kReleasePrimitiveArrayCritical, loan, kAbort), 2U);
}

TEST_F(Shortcuts, NeedASettledThread) {
  EXPECT_EQ(call("ask", kExceptionCheck, 1, 0), 0U);
  settled = false;
  EXPECT_EQ(call("ask", kExceptionCheck, 1, 0), 2U);
  EXPECT_EQ(count_crossings(kGetArrayLength), 20U);
}

TEST_F(Shortcuts, WhatIsPostponedArrivesInOrderBeforeTheResult) {
  call("ask_often", kDeleteLocalRef, 1000);
  std::vector<Word> expected(1000);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(served, expected);
  EXPECT_EQ(call("ask", kDeleteLocalRef, 5, 0), 0U) << "It did not wait for the answer.";
  EXPECT_EQ(served.size(), 1001U);
}

TEST_F(Shortcuts, APrefetchedStringIsReleasedOnceWhetherOrNotItIsTaken) {
  const auto borrow = [&](Word string, bool wanted) {
    return call("borrow", kGetStringUtfChars, string, kReleaseStringUtfChars, wanted);
  };
  EXPECT_EQ(borrow(1, true), 2U + 2U);
  EXPECT_EQ(borrow(2, true), 4U) << "It did not wait for the release's answer.";
  EXPECT_EQ(borrow(3, false), 0U);
  EXPECT_THAT(released, ::testing::ElementsAre(2, 4, 6));
}

TEST_F(Shortcuts, OnlyAFillingThatCannotThrowIsPostponed) {
  EXPECT_EQ(call("make_and_fill", kNewByteArray, 10, kSetByteArrayRegion, 10), 0U);
  EXPECT_THAT(served, ::testing::ElementsAre(10, 20));
  EXPECT_EQ(call("make_and_fill", kNewByteArray, 10, kSetByteArrayRegion, 11), 40U);
  EXPECT_EQ(call("make_and_fill", kNewByteArray, 10, kSetIntArrayRegion, 1), 40U);
}

}  // namespace
}  // namespace cheri_jni::binary::process
