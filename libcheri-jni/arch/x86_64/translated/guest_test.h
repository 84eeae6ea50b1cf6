// A guest for tests: its range, a page of code, and a Run that records what happens.
#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <array>
#include <cstring>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "libcheri-jni/arch/x86_64/translated/machine.h"

// The bytes of some assembly, in Intel's syntax.
#define CODE(source)                                                                                                \
  [] {                                                                                                              \
    const std::uint8_t* first = nullptr;                                                                            \
    const std::uint8_t* last = nullptr;                                                                             \
    asm(".pushsection .rodata\n.intel_syntax noprefix\n.Lfirst%=:\n" source "\n.Llast%=:\n.att_syntax\n.popsection\n" \
        "lea .Lfirst%=(%%rip), %0\nlea .Llast%=(%%rip), %1"                                                         \
        : "=r"(first), "=r"(last));                                                                                 \
    return std::vector<std::uint8_t>(first, last);                                                                  \
  }()

namespace cheri_jni::translator {

using Bytes = std::vector<std::uint8_t>;
using Words = std::array<std::uint64_t, 6>;

enum class Width : std::uint8_t { kNarrow, kWide, kWideAndHigh };

class TestRun final : public Run {
 public:
  using Run::Run;

  std::function<bool()> on_system_call = [] { return false; };
  std::function<bool()> on_host_call = [] { return false; };
  std::function<bool()> on_fault = [] { return false; };
  std::function<bool()> on_interrupt = [] { return false; };
  std::optional<Fault> last_fault;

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
        machine(base, kSize, capacity) {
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

  static std::optional<std::uint64_t> call(TestRun& run, std::uint64_t function, const Words& arguments, std::uint64_t stack) {
    constexpr std::array<std::uint64_t, 8> kFloats{};
    run.last_fault.reset();
    return run.call(function, arguments.data(), kFloats.data(), stack) ? std::optional(run.registers[kRax]) : std::nullopt;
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

class EachWidth : public testing::TestWithParam<Width> {
 protected:
  TestGuest guest{GetParam()};
  TestRun& run = guest.run;
};

#define TEST_EACH_WIDTH(suite) \
  using suite = EachWidth;     \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(Width::kNarrow, Width::kWide, Width::kWideAndHigh))

}  // namespace cheri_jni::translator
