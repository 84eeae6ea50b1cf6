// A guest for tests: its range, a page of code, and a Run that records what happens.
#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "libcheri-jni/arch/x86_64/translated/gates.h"
#include "libcheri-jni/arch/x86_64/translated/machine.h"
#include "libcheri-jni/support/c_library.h"

// The bytes of some assembly, in Intel's syntax.
#define CODE(source)                                                        \
  [] {                                                                      \
    const std::uint8_t* first = nullptr;                                    \
    const std::uint8_t* last = nullptr;                                     \
    asm(".pushsection .rodata\n.intel_syntax noprefix\n.Lfirst%=:\n" source \
        "\n.Llast%=:\n.att_syntax\n.popsection\n"                           \
        "lea .Lfirst%=(%%rip), %0\nlea .Llast%=(%%rip), %1"                 \
        : "=r"(first), "=r"(last));                                         \
    return std::vector<std::uint8_t>(first, last);                          \
  }()

namespace cheri_jni::translator {

using Bytes = std::vector<std::uint8_t>;
using Words = std::array<std::uint64_t, 6>;

enum class Width : std::uint8_t { kNarrow, kWide, kWideAndHigh, kWithoutGs };

class TestRun final : public Run {
 public:
  using Run::Run;

  std::function<bool()> on_system_call = [] { return false; };
  std::function<bool()> on_host_call = [] { return false; };
  std::function<bool()> on_fault = [] { return false; };
  std::function<bool()> on_interrupt = [] { return false; };
  Fault last_fault{};  // Signal 0 if the last call had none.

 private:
  bool system_call() override { return on_system_call(); }
  bool host_call() override { return on_host_call(); }
  bool interrupted() override { return on_interrupt(); }
  bool fault(const Fault& fault) override {
    last_fault = fault;
    return on_fault();
  }
};

class TestGuest {
 public:
  static constexpr std::uint64_t kSize = std::uint64_t{1} << 34;
  static constexpr std::uint64_t kPart = 1 << 20;
  static constexpr std::uint64_t kUpperBits = 0x7000'0000'0000;
  static constexpr std::uint64_t kReturnAddress = kUpperBits + 0x1000;

  // Code, data and stack lie in this order from `address`.
  explicit TestGuest(Width width, std::uint64_t address = 0, std::size_t capacity = 16 << 20)
      : code(address != 0 ? address : kUpperBits + (width == Width::kWideAndHigh ? 0x2'8000'0000 : 0x8000'0000)),
        machine(base, kSize, capacity, width != Width::kWithoutGs && can_use_gs()) {
    protect(code, stack - code, PROT_READ | PROT_WRITE);
    machine.set_return_address(kReturnAddress);
    if (width != Width::kNarrow) {
      machine.widen();
    }
  }

  template <typename T = std::uint8_t>
  [[nodiscard]] T* at(std::uint64_t address) const {
    return reinterpret_cast<T*>(base + address % kSize);
  }

  void protect(std::uint64_t address, std::size_t size, int protection) const {
    ASSERT_EQ(mprotect(at(address), size, protection), 0);
  }

  void load(const Bytes& bytes, Code kind = Code::kFixed) {
    std::ranges::copy(bytes, at(code));
    machine.set_code(code, kPart, kind);
  }

  // rax, if the code returns.
  std::optional<std::uint64_t> call(const Words& arguments = {}) { return call(run, code, arguments, stack); }

  static std::optional<std::uint64_t> call(TestRun& run, std::uint64_t function, const Words& arguments,
                                           std::uint64_t stack) {
    constexpr std::array<std::uint64_t, 8> kFloats{};
    run.last_fault = {};
    return run.call(function, arguments.data(), kFloats.data(), stack) ? std::optional(run.registers[kRax])
                                                                       : std::nullopt;
  }

  std::optional<std::uint64_t> call(const Bytes& bytes, const Words& arguments = {}) {
    load(bytes);
    return call(arguments);
  }

  const Mapping reserved{2 * kSize + 4 * kGuardSize, PROT_NONE};
  const std::uint64_t base = (reserved.address() + 2 * kGuardSize + kSize - 1) / kSize * kSize;
  const std::uint64_t code;
  const std::uint64_t data = code + kPart;
  const std::uint64_t stack = data + 8 * kPart;
  Machine machine;
  Thread thread{machine};
  TestRun run{thread};
};

// Interrupts the thread from another signal's handler, soon after each `arm`.
class Interrupter {
 public:
  explicit Interrupter(Thread& thread) {
    target = &thread;
    struct sigaction action{};
    action.sa_handler = interrupt;
    action.sa_flags = SA_RESTART;
    CLibrary::get().set_signal_action(SIGPROF, &action, nullptr);
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = SIGPROF;
    event._sigev_un._tid = gettid();
    EXPECT_EQ(syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer), 0);
    arm();
  }
  ~Interrupter() { syscall(SYS_timer_delete, timer); }

  [[clang::disable_sanitizer_instrumentation]] static void arm() {
    static constexpr itimerspec kSoon = {.it_interval = {}, .it_value = {0, 30'000}};
    syscall(SYS_timer_settime, timer, 0, &kSoon, nullptr);
  }

 private:
  [[clang::disable_sanitizer_instrumentation]] static void interrupt(int /*signal*/) {
    cheri_jni_translated_slots.thread != nullptr ? target->interrupt() : arm();
  }

  static inline Thread* target = nullptr;
  static inline int timer = 0;
};

class EachWidth : public testing::TestWithParam<Width> {
 protected:
  TestGuest guest{GetParam()};
  TestRun& run = guest.run;
};

// --gtest_repeat with --gtest_shuffle tries other seeds.
inline unsigned first_seed() {
  return GTEST_FLAG_GET(shuffle) ? 1000 * testing::UnitTest::GetInstance()->random_seed() : 0;
}

inline auto all_widths() {
  return testing::Values(Width::kNarrow, Width::kWide, Width::kWideAndHigh, Width::kWithoutGs);
}

}  // namespace cheri_jni::translator
