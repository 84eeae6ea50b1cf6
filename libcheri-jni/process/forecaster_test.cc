// The shortcuts of abi/process_shortcuts.h, against a host that counts what crosses.
#include <numeric>

#include "libcheri-jni/abi/operations.h"
#include "libcheri-jni/process/harness_test.h"

namespace cheri_jni::process {
namespace {

// By their places in JNI's table.
constexpr Word kDeleteLocalRef = CHERI_JNI_ENV_FUNCTION + 23;
constexpr Word kGetIntField = CHERI_JNI_ENV_FUNCTION + 100;
constexpr Word kGetArrayLength = CHERI_JNI_ENV_FUNCTION + 171;
constexpr Word kExceptionCheck = CHERI_JNI_ENV_FUNCTION + 228;

class Shortcuts : public ProcessTest {
 protected:
  Shortcuts() { start("shortcuts"); }

  // Each answer is the sum of the words and `offset`.
  Word serve(Guest& /*guest*/, Word /*operation*/, const HostArguments& arguments) override {
    served.push_back(arguments[1]);
    return arguments[0] + arguments[1] + offset;
  }
  bool is_settled() override { return settled; }
  std::optional<Foresight> foresee(Word operation, Word first, Word second, std::span<std::byte>) override {
    return Foresight{first + second + offset, operation == kGetArrayLength};
  }

  // How many of 20 calls had to ask. With `interleave`, another thread calls before each.
  std::size_t count_crossings(const char* function, Word operation, bool interleave = false) {
    served.clear();
    const EntryPoint asker = entry(function);
    for (Word round = 0; round < 20; ++round, ++offset) {
      if (interleave) {
        std::thread([&] { call("add", 1, 2); }).join();
      }
      EXPECT_EQ(instance->call(asker, {{operation, 1000 + round, 7}, {}, nullptr, 0}, *this).integer,
                1007 + round + offset);
    }
    return served.size();
  }

  std::vector<Word> served;
  Word offset = 0;
  bool settled = true;
};

TEST_F(Shortcuts, AConstantIsAskedForOnce) { EXPECT_EQ(count_crossings("ask_late", kGetArrayLength, true), 1U); }

TEST_F(Shortcuts, AFieldIsForetoldOnlyWhileItIsFresh) {
  EXPECT_LT(count_crossings("ask", kGetIntField), 20U);
  EXPECT_EQ(count_crossings("ask_late", kGetIntField), 20U);
  EXPECT_EQ(count_crossings("ask", kGetIntField, true), 20U);
}

TEST_F(Shortcuts, AnAnswerIsOnlyForItsQuestion) {
  count_crossings("ask", kGetArrayLength);
  EXPECT_EQ(call("ask", kGetArrayLength, 50, 8), 58 + offset);
}

TEST_F(Shortcuts, NeedASettledThread) {
  EXPECT_EQ(call("ask", kExceptionCheck, 1, 0), 0U);
  settled = false;
  EXPECT_EQ(call("ask", kExceptionCheck, 1, 0), 1U);
  EXPECT_EQ(count_crossings("ask", kGetArrayLength), 20U);
}

TEST_F(Shortcuts, WhatIsPostponedArrivesInOrderBeforeTheResult) {
  call("ask_often", kDeleteLocalRef, 1, 1000);
  std::vector<Word> expected(1000);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(served, expected);
  EXPECT_EQ(call("ask", kDeleteLocalRef, 5, 0), 0U) << "It did not wait for the answer.";
  EXPECT_EQ(served.size(), 1001U);
}

}  // namespace
}  // namespace cheri_jni::process
