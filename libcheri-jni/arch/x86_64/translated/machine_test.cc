// What an honest guest, and the engine around it, may rely on.
#include "libcheri-jni/arch/x86_64/translated/machine.h"

#include <unistd.h>

#include <atomic>
#include <bit>
#include <csignal>
#include <stdexcept>
#include <thread>

#include "libcheri-jni/arch/x86_64/translated/guest_test.h"

namespace cheri_jni::translator {
namespace {

using MachineTest = EachWidth;
INSTANTIATE_TEST_SUITE_P(, MachineTest, all_widths());

TEST_P(MachineTest, PassesArgumentsAndResults) {
  guest.load(
      CODE("lea rax, [rdi + rsi]; add rax, rdx; add rax, rcx; add rax, r8; add rax, r9; add rax, [rsp + 8]\n"
           "addsd xmm0, xmm7; ret"));
  const Words integers = {1, 2, 4, 8, 16, 32};
  const std::array<std::uint64_t, 8> floats = {std::bit_cast<std::uint64_t>(1.5), 0, 0, 0, 0, 0, 0,
                                               std::bit_cast<std::uint64_t>(2.0)};
  *guest.at<std::uint64_t>(guest.stack - 16) = 64;
  ASSERT_TRUE(run.call(guest.code, integers.data(), floats.data(), guest.stack - 16));
  EXPECT_EQ(run.registers[kRax], 127);
  EXPECT_EQ(run.registers[kRsp], guest.stack - 16);
  EXPECT_EQ(std::bit_cast<double>(run.float_result()), 3.5);
}

TEST_P(MachineTest, SystemCallKeepsAllButWhatLinuxChanges) {
  run.on_system_call = [&] {
    EXPECT_EQ(run.registers[kR10], 7);
    EXPECT_EQ(run.registers[kRcx], run.registers.rip);
    asm volatile("vzeroall"
                 :
                 :
                 : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11",
                   "xmm12", "xmm13", "xmm14", "xmm15");
    run.registers[kRax] = 100;
    return true;
  };
  EXPECT_EQ(guest.call(CODE("mov r10d, 7; vpcmpeqb ymm9, ymm9, ymm9; fld1; stc; syscall; adc rax, r10\n"
                            "vmovmskps edx, ymm9; add eax, edx; fistp dword ptr [rsp - 4]; add eax, [rsp - 4]; ret")),
            100 + 1 + 7 + 255 + 1);
}

TEST_P(MachineTest, RunsNestAndExceptionsLeaveThem) {
  guest.load(CODE("push rbx; mov rbx, rdi; int 0x7f; add rax, rbx; pop rbx; ret"));
  bool should_throw = true;
  const std::function<std::uint64_t(std::uint64_t, std::uint64_t)> sum = [&](std::uint64_t last, std::uint64_t stack) {
    TestRun inner(guest.thread);
    inner.on_host_call = [&] {
      if (last == 0 && should_throw) {
        throw std::range_error("from a handler");
      }
      inner.registers[kRax] = last == 0 ? 0 : sum(last - 1, inner.registers[kRsp] - 128);
      return true;
    };
    return TestGuest::call(inner, guest.code, {last}, stack).value_or(UINT64_MAX);
  };
  for (int count = 0; count < 100; ++count) {
    EXPECT_THROW(sum(100, guest.stack), std::range_error);
  }
  should_throw = false;
  EXPECT_EQ(sum(100, guest.stack), 5050);
}

TEST_P(MachineTest, SegmentBasesAreTheGuests) {
  guest.thread.fs_base = guest.data + 64;
  *guest.at<std::uint64_t>(guest.data + 56) = 5;
  *guest.at<std::uint64_t>(guest.data + 128) = 70;
  EXPECT_EQ(guest.call(CODE("mov r10, -16; mov r11d, 1; mov rax, fs:[r10 + 8 * r11]; add rax, fs:[-8]\n"
                            "rdfsbase rcx; add rcx, 64; wrgsbase rcx; add rax, gs:[0]; ret")),
            80);
}

TEST_P(MachineTest, FaultHasExactRegistersAndCanBeResumed) {
  const Bytes before = CODE("push rbx; push rbp; mov r10d, 10; mov r11, rdi; mov r12d, 12; stc");
  const Bytes access = CODE("adc r10, [r11 + r10]");
  Bytes code = before;
  for (const Bytes& more : {access, CODE("pop rbp; pop rbx; lea rax, [r10 + r12]; ret")}) {
    code.insert(code.end(), more.begin(), more.end());
  }
  *guest.at<std::uint8_t>(guest.data + 10) = 100;
  run.on_fault = [&] {
    EXPECT_EQ(run.last_fault.signal, SIGSEGV);
    EXPECT_EQ(run.last_fault.address, 34);
    EXPECT_FALSE(run.last_fault.was_write);
    EXPECT_EQ(run.registers.rip, guest.code + before.size());
    EXPECT_EQ(run.registers[kRsp], guest.stack - 24);
    EXPECT_EQ(run.registers[kR10], 10);
    EXPECT_EQ(run.registers[kR12], 12);
    return std::exchange(run.registers[kR11], guest.data) == 24;
  };
  EXPECT_EQ(guest.call(code, {24}), 10 + 100 + 1 + 12);
}

TEST_P(MachineTest, StringInstructionFaultsHalfway) {
  EXPECT_FALSE(guest.call(CODE("mov ecx, 100; rep movsb; ret"), {guest.stack - 40, guest.data}));
  EXPECT_EQ(run.last_fault.address, guest.stack);
  EXPECT_TRUE(run.last_fault.was_write);
  const std::uint64_t done = 100 - run.registers[kRcx];
  EXPECT_LE(done, 40);
  EXPECT_EQ(run.registers[kRdi], guest.stack - 40 + done);
  EXPECT_EQ(run.registers[kRsi], guest.data + done);
  EXPECT_EQ(guest.call(CODE("rep movsb; lea rax, [rsi + rdi]; ret")), 0);
}

TEST_P(MachineTest, FaultsAreThoseOfAProcess) {
  const auto expect = [&](const Bytes& code, std::uint64_t argument, int signal, std::uint64_t address) {
    ASSERT_FALSE(guest.call(code, {argument}));
    EXPECT_EQ(run.last_fault.signal, signal);
    EXPECT_EQ(run.last_fault.address, address);
    EXPECT_EQ(run.last_fault.refused, "");
  };
  expect(CODE("div rdi"), 0, SIGFPE, guest.code);
  expect(CODE("ud2"), 0, SIGILL, guest.code);
  expect(CODE("int3"), 0, SIGTRAP, 0);
  expect(CODE("hlt"), 0, SIGSEGV, 0);
  expect(CODE("movaps xmm0, [rdi]"), guest.data + 1, SIGSEGV, 0);
  expect(CODE("mov al, [rdi]"), 0x4141'4141'4141'4141, SIGSEGV, 0);
  expect(CODE("mov al, [rdi - 8]"), 0, SIGSEGV, -8);
  expect(CODE("mov al, [rdi]"), 0x1234'0000'5678, SIGSEGV, 0x1234'0000'5678);
  expect(CODE("call rdi"), 0, SIGSEGV, 0);
  expect(CODE("jmp rdi"), guest.data, SIGSEGV, guest.data);
  expect(CODE("mov rsp, rdi; push rax"), 4096, SIGSEGV, 4088);
  expect(CODE("fxsave [rdi]"), 4096, SIGSEGV, 4096);
  EXPECT_FALSE(TestGuest::call(run, guest.code, {}, guest.stack + 8));
  EXPECT_EQ(run.last_fault.address, guest.stack);

  const int file = memfd_create("empty", 0);
  ASSERT_NE(mmap(guest.at(guest.data), 4096, PROT_READ, MAP_SHARED | MAP_FIXED, file, 0), MAP_FAILED);
  close(file);
  expect(CODE("mov al, [rdi]"), guest.data, SIGBUS, guest.data);
  char byte = 0;
  EXPECT_FALSE(try_copy(&byte, guest.at(guest.data), 1));
  EXPECT_FALSE(try_copy(guest.at(0), &byte, 1));
  EXPECT_TRUE(try_copy(&byte, guest.at(guest.code), 1));
}

TEST_P(MachineTest, RefusedInstructionFaultsOnlyIfReached) {
  guest.load(CODE("test edi, edi; jz 2f; inc eax; wrpkru; 2: mov eax, 3; ret"));
  EXPECT_EQ(guest.call(Words{0}), 3);
  EXPECT_FALSE(guest.call(Words{1}));
  EXPECT_EQ(run.last_fault.refused, "wrpkru");
  EXPECT_EQ(run.registers.rip, guest.code + 6);
}

TEST_P(MachineTest, InstructionMayNotReachPastExecutablePages) {
  const Bytes code = CODE("mov eax, 9; ret");
  const std::uint64_t edge = guest.code + 4096;
  std::ranges::copy(code, guest.at(edge - 2));
  guest.machine.set_code(guest.code, 4096, Code::kFixed);
  EXPECT_FALSE(TestGuest::call(run, edge - 2, {}, guest.stack));
  EXPECT_EQ(run.last_fault.address, edge);
  guest.machine.set_code(edge, 4096, Code::kChanging);
  EXPECT_EQ(TestGuest::call(run, edge - 2, {}, guest.stack), 9);
  guest.machine.set_code(edge, 4096, Code::kNone);
  EXPECT_FALSE(TestGuest::call(run, edge - 2, {}, guest.stack));
}

TEST_P(MachineTest, SavesAndRestoresVectorState) {
  EXPECT_EQ(guest.call(CODE("vpcmpeqb ymm5, ymm5, ymm5; fld1; mov eax, -1; mov edx, -1; xsave [rdi]\n"
                            "vzeroall; fninit; xrstor [rdi]; fxsave [rsi]; fninit; pxor xmm5, xmm5; fxrstor [rsi]\n"
                            "fnsave [rsi]; frstor [rsi]; fnstenv [rsi]; fldenv [rsi]\n"
                            "vmovmskps eax, ymm5; fistp dword ptr [rsp - 4]; add eax, [rsp - 4]; ret"),
                       {guest.data, guest.data + 4096}),
            256);
}

TEST_P(MachineTest, ProcessorOffersNothingThatIsRefused) {
  constexpr std::uint64_t kAvx2 = 1 << 5;
  constexpr std::uint64_t kRtmOrAvx512 = 1 << 11 | 1 << 16;
  EXPECT_EQ(guest.call(CODE("mov eax, 7; cpuid; mov eax, ebx; ret")).value_or(UINT64_MAX) & (kAvx2 | kRtmOrAvx512),
            kAvx2);
  EXPECT_EQ(guest.call(CODE("xgetbv; ret")), 7);
}

TEST_P(MachineTest, CodeThatChangesIsSeenToHaveChanged) {
  guest.load(CODE("mov byte ptr [rip + 2f + 1], dil; 2: mov eax, 0; ret"), Code::kChanging);
  for (std::uint64_t value = 1; value < 20; ++value) {
    EXPECT_EQ(guest.call(Words{value}), value);
  }
  std::ranges::copy(CODE("mov eax, 77; ret"), guest.at(guest.code));
  EXPECT_EQ(guest.call(), 77);
}

TEST_P(MachineTest, ReturnsToCodeThatWasReplacedDuringTheCall) {
  run.on_host_call = [&] {
    guest.load(CODE("call 2f; mov eax, 2; ret; 2: int 0x7f; ret"));
    return true;
  };
  EXPECT_EQ(guest.call(CODE("call 2f; mov eax, 1; ret; 2: int 0x7f; ret")), 2);
}

TEST_P(MachineTest, IndirectTargetsWithTheSameLowBitsStayApart) {
  guest.load(CODE("call rdi; ret"));
  for (std::uint8_t round = 0; round < 12; ++round) {
    const std::uint8_t which = 1 + round % 4;
    const std::uint64_t function = guest.code + (which << 16);
    std::ranges::copy(Bytes{0xb8, which, 0, 0, 0, 0xc3}, guest.at(function));
    EXPECT_EQ(guest.call(Words{function}), which);
  }
}

TEST_P(MachineTest, FlagsPassThroughALinkageTable) {
  EXPECT_EQ(guest.call(CODE("lea rax, [rip + 5f]; mov [rip + 4f], rax; call 2f; call 3f; ret\n"
                            "2: stc; ret\n"
                            "3: jmp [rip + 4f]\n"
                            "5: setc al; movzx eax, al; ret\n"
                            ".balign 8; 4: .quad 0")),
            1);
}

TEST_P(MachineTest, CodeThatIsJumpedOverIsLeftOutOnceBranchesAreCounted) {
  guest.load(CODE("mov eax, 7; test edi, edi; jz 2f\n.rept 100\nadd rax, [rsi]\n.endr\n2: ret"));
  EXPECT_EQ(guest.call(), 7);
  const std::size_t before = guest.machine.code_size();
  guest.machine.count_branches(guest.data + 4096, 4096);
  EXPECT_EQ(guest.call(), 7);
  guest.machine.lay_out();
  EXPECT_EQ(guest.call(), 7);
  EXPECT_LT(guest.machine.code_size(), before * 2 / 3);
  *guest.at(guest.data) = 2;
  EXPECT_EQ(guest.call(Words{1, guest.data}), 207);
}

TEST_P(MachineTest, RecursionMayBeDeeperThanTheCallStack) {
  EXPECT_EQ(guest.call(CODE("2: xor eax, eax; dec edi; js 3f; call 2b; inc eax; 3: ret"), {100'000}), 100'000);
}

TEST_P(MachineTest, AnotherThreadStopsALoop) {
  for (const Bytes& loop :
       {CODE("mov byte ptr [rdi], 1; 2: jmp 2b"), CODE("lea rax, [rip + 2f]; mov byte ptr [rdi], 1; 2: jmp rax"),
        CODE("mov byte ptr [rdi], 1; 2: call 3f; jmp 2b; 3: fld1; fstp st(0); ret")}) {
    const std::atomic_ref has_started(*guest.at(guest.data));
    has_started = 0;
    const std::jthread stopper([&] {
      while (has_started == 0) {
        std::this_thread::yield();
      }
      guest.thread.interrupt();
    });
    EXPECT_FALSE(guest.call(loop, {guest.data}));
    EXPECT_EQ(run.last_fault.signal, 0);
  }
}

TEST(MachineWideningTest, RunningCodeReachesHighAddressesAfterwards) {
  TestGuest guest(Width::kNarrow);
  const std::uint64_t high = guest.data + kNarrowSize;
  guest.protect(high, 4096, PROT_READ | PROT_WRITE);
  *guest.at<std::uint64_t>(high) = 42;
  const std::atomic_ref mailbox(*guest.at<std::uint64_t>(guest.data));
  const std::jthread widener([&] {
    while (mailbox == 0) {
      std::this_thread::yield();
    }
    guest.machine.widen();
    mailbox = high;
  });
  EXPECT_EQ(guest.call(CODE("mov qword ptr [rdi], 1; 2: mov rax, [rdi]; cmp rax, 1; je 2b; mov rax, [rax]; ret"),
                       {guest.data}),
            42);
}

TEST(MachineCapacityTest, ThreadsGoOnWhileAFullCacheStartsAfresh) {
  constexpr std::uint64_t kSteps = 30'000;
  TestGuest guest(Width::kNarrow, 0, 0);
  Bytes code;
  const Bytes step = CODE("lock inc qword ptr [rdi]; jz 2f; call 2f; jmp 3f; 2: ret; 3:");
  for (std::uint64_t count = 0; count < kSteps; ++count) {
    code.insert(code.end(), step.begin(), step.end());
  }
  code.push_back(0xc3);
  guest.load(code);
  const auto work = [&](std::uint64_t stack) {
    Thread thread(guest.machine);
    TestRun run(thread);
    EXPECT_TRUE(TestGuest::call(run, guest.code, {guest.data}, stack));
  };
  {
    const std::array threads = {std::jthread(work, guest.stack), std::jthread(work, guest.stack - 4096),
                                std::jthread(work, guest.stack - 8192)};
  }
  EXPECT_EQ(*guest.at<std::uint64_t>(guest.data), 3 * kSteps);
  EXPECT_LT(guest.machine.memory_used(), 4 << 20);
}

}  // namespace
}  // namespace cheri_jni::translator
