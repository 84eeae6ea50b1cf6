#include "libcheri-jni/support/once.h"

#include <gtest/gtest.h>

#include <stdexcept>
#include <thread>
#include <vector>

namespace cheri_jni {
namespace {

TEST(OnceTest, TriesAgainAfterAnExceptionAndThenNoMore) {
  Once once;
  EXPECT_THROW(once.run([] { throw std::runtime_error("not yet"); }), std::runtime_error);
  int runs = 0;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      once.run([&] { ++runs; });
      EXPECT_EQ(runs, 1);
    });
  }
}

}  // namespace
}  // namespace cheri_jni
