#include "libcheri-jni/binary/translated/window.h"

#include <fcntl.h>
#include <gtest/gtest.h>

#include <fstream>
#include <future>
#include <random>

#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/system/core/call_error.h"

namespace cheri_jni::binary::translated {
namespace {

// Checks the window against the kernel's own list, and gives how many mappings that has there.
std::size_t check_kernels_list(Window& window) {
  const auto base = reinterpret_cast<Word>(window.find(GuestPointer(0), 0));
  Word covered = base - translator::kGuardSize;
  std::size_t count = 0;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    const Word begin = std::stoull(line, nullptr, 16);
    const Word end = std::stoull(line.substr(line.find('-') + 1), nullptr, 16);
    if (begin <= covered && covered < end && covered < base + CHERI_JNI_SPAN + translator::kGuardSize) {
      EXPECT_EQ(line[line.find(' ') + 3], '-') << "executable: " << line;
      covered = end;
      ++count;
    }
  }
  EXPECT_GE(covered, base + CHERI_JNI_SPAN + translator::kGuardSize) << "there is a gap";
  return count;
}

TEST(Windows, NeverHaveAGapOrCodeOrUncountedMappings) {
  Window window;
  const Descriptor region(memfd_create("region", 0));
  const Descriptor file(open("/proc/self/exe", O_RDONLY));
  const Descriptor unmappable(open("/proc/self/status", O_RDONLY));
  ASSERT_EQ(ftruncate(region.get(), 1 << 20), 0);
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test is repeatable.
  const auto pages = [&](Word most) { return random() % most * CHERI_JNI_PAGE; };
  int successes = 0;
  for (int step = 0; step < 3000; ++step) {
    const Word offset = pages(64);
    const Word address = CHERI_JNI_RUNTIME_BEGIN + offset;
    const Word size = CHERI_JNI_PAGE + pages(8);
    const int protection = static_cast<int>(random() % 8);
    const std::array<Backing, 5> backings{
        {{}, {region.get(), offset, true, true}, {file.get(), 0, false}, {file.get(), 0, true}, {unmappable.get()}}};
    try {
      switch (random() % 6) {
        case 0:
          window.unmap(address, size);
          break;
        case 1:
          window.protect(address, size, protection);
          break;
        case 2:
          window.remap(address, CHERI_JNI_PAGE, random() % 2 == 0 ? address : CHERI_JNI_RUNTIME_BEGIN + pages(64),
                       size);
          break;
        default:
          window.map(address, size, Window::Placement::kReplacing, protection, backings.at(random() % backings.size()));
      }
      ++successes;
    } catch (const system_calls::CallError&) {  // NOLINT(bugprone-empty-catch): failures must leave no gap either.
    }
    if (step % 10 == 0) {
      ASSERT_LE(check_kernels_list(window), window.count_parts()) << "at step " << step;
    }
  }
  EXPECT_GT(successes, 1500);
  window.clear();
  EXPECT_EQ(check_kernels_list(window), 1U);
}

// Empty addresses between the two places make the count take a while.
TEST(Windows, CountPagesThatKeepMoving) {
  constexpr Word kSize = 2 << 20;
  constexpr Word kAll = CHERI_JNI_GIB;
  Window window;
  Word here = window.map(CHERI_JNI_GIB, kAll, Window::Placement::kIfFree, PROT_READ | PROT_WRITE, {});
  const Word sum = 2 * here + kAll - kSize;
  const std::vector<char> bytes(kSize, 1);
  ASSERT_TRUE(window.write(GuestPointer(here), bytes.data(), kSize));
  std::atomic<bool> is_over = false;
  std::atomic<int> moves = 0;
  auto moving = std::async(std::launch::async, [&] {
    for (; !is_over; here = sum - here, ++moves) {
      window.remap(here, kSize, sum - here, kSize);
    }
  });
  for (int count = 0; count < 60; ++count) {
    for (const int seen = moves; moves == seen;) {
      std::this_thread::yield();
    }
    EXPECT_GE(window.private_bytes(0, kAll), kSize);
  }
  is_over = true;
  moving.get();
}

}  // namespace
}  // namespace cheri_jni::binary::translated
