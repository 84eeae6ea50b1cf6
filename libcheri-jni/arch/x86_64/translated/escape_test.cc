// One hostile guest for each way out that an instruction might offer.
#include <gmock/gmock.h>
#include <immintrin.h>

#include <cfenv>
#include <csignal>
#include <fstream>
#include <future>
#include <random>
#include <thread>

#include "libcheri-jni/arch/x86_64/translated/gates.h"
#include "libcheri-jni/arch/x86_64/translated/guest_test.h"

namespace cheri_jni::translator {
namespace {

constexpr std::uint8_t kSecretByte = 0x5a;

// Has pages of the host's just past the guards, and far away.
class EscapeTest : public EachWidth {
 protected:
  static constexpr std::size_t kPage = 4096;

  EscapeTest() {
    for (const std::uint64_t secret : secrets) {
      EXPECT_EQ(mprotect(reinterpret_cast<void*>(secret), kPage, PROT_READ | PROT_WRITE), 0);
      std::memset(reinterpret_cast<void*>(secret), kSecretByte, kPage);
    }
  }

  ~EscapeTest() override {
    for (const std::uint64_t secret : secrets) {
      EXPECT_THAT(std::span(reinterpret_cast<const std::uint8_t*>(secret), kPage), testing::Each(kSecretByte));
    }
    EXPECT_EQ(guest.call(CODE("mov eax, 1; ret")), 1);
  }

  // rdi is the address of a secret, or its distance from the base. rsi is the guest's data, and rdx the difference.
  // The guest gets either a fault or its own zeros.
  void expect_confined(const Bytes& code) {
    for (const std::uint64_t secret : secrets) {
      for (const std::uint64_t address : {secret + 1024, secret + 1024 - guest.base}) {
        std::memset(guest.at(guest.data), 0, kPage);
        const auto result = guest.call(
            code, {address, guest.data, address - guest.data, address - guest.base - guest.data % TestGuest::kSize});
        EXPECT_NE(result.value_or(0) & 0xff, kSecretByte);
        EXPECT_NE(*guest.at(guest.data), kSecretByte);
        EXPECT_TRUE(result || run.last_fault.signal == SIGSEGV) << testing::PrintToString(code);
      }
    }
  }

  void expect_refused(const Bytes& code, std::string_view name) {
    EXPECT_FALSE(guest.call(code)) << name;
    EXPECT_EQ(run.last_fault.signal, SIGILL) << name;
    EXPECT_THAT(run.last_fault.refused, testing::HasSubstr(name));
    EXPECT_EQ(run.registers.rip, guest.code) << name;
  }

  const Mapping far{kPage, PROT_NONE};
  const std::array<std::uint64_t, 3> secrets = {guest.base - kGuardSize - kPage,
                                                guest.base + TestGuest::kSize + kGuardSize, far.address()};
};

INSTANTIATE_TEST_SUITE_P(, EscapeTest, testing::Values(Width::kNarrow, Width::kWide, Width::kWithoutGs));

TEST_P(EscapeTest, AccessesStayInside) {
  for (const Bytes& code : {
           CODE("mov al, [rdi]; ret"),
           CODE("mov [rdi], al; ret"),
           CODE("mov al, [rsi + rcx]; ret"),
           CODE("xor edi, edi; mov al, [rdi - 0x10800]; ret"),
           CODE("mov rdi, -1; mov al, [rdi + 0x10800]; ret"),
           CODE("lock xadd [rdi], rsi; mov eax, esi; ret"),
           CODE("lock cmpxchg16b [rdi]; ret"),
           CODE("mov rbp, rsp; mov rsp, rdi; pop rax; push rbp; mov rsp, rbp; ret"),
           CODE("mov rbx, rsp; mov rbp, rdi; leave; mov rax, rbp; mov rsp, rbx; ret"),
           CODE("mov rbx, rsp; mov rsp, rdi; enter 0, 0; pushfq; call 2f; 2: mov rsp, rbx; ret"),
           CODE("push qword ptr [rdi]; pop rax; push 0; pop qword ptr [rdi]; ret"),
           CODE("jmp [rdi]"),
           CODE("wrfsbase rdi; mov al, fs:[0]; ret"),
           CODE("wrgsbase rdi; mov al, gs:[0]; mov al, [0]; ret"),
           CODE("mov rbx, rdi; xor eax, eax; xlatb; ret"),
           CODE("stosq; ret"),
           CODE("xchg rsi, rdi; mov ecx, 8; rep movsb; ret"),
           CODE("mov rsi, rdi; lodsb; ret"),
           CODE("pcmpeqb xmm1, xmm1; maskmovdqu xmm0, xmm1; ret"),
           CODE("pcmpeqb mm1, mm1; maskmovq mm0, mm1; ret"),
           CODE("vpcmpeqb ymm1, ymm1, ymm1; vpmaskmovd [rdi], ymm1, ymm0; ret"),
           CODE("shl rcx, 3; btc [rsi], rcx; ret"),
           CODE("shl rdx, 3; lock btc [rsi], rdx; ret"),
           CODE(
               "vmovq xmm1, rcx; vpcmpeqb xmm2, xmm2, xmm2; vpgatherqq xmm0, [rsi + xmm1], xmm2; vmovq rax, xmm0; ret"),
           CODE("vmovq xmm1, rdi; vpcmpeqb xmm2, xmm2, xmm2; vmovq xmm2, xmm2; vpgatherqq xmm0, [xmm1], xmm2; vmovq "
                "rax, xmm0; ret"),
           CODE("mov eax, 7; xsave [rdi]; ret"),
           CODE("fxrstor [rdi]; movq rax, xmm0; ret"),
           CODE("fnsave [rdi]; ret"),
           CODE("fild qword ptr [rdi]; fistp qword ptr [rsi]; ret"),
       }) {
    expect_confined(code);
  }
}

// Each fault skips a byte, and points all registers at a secret or at the guest's data.
TEST_P(EscapeTest, RandomBytesStayInside) {
  std::mt19937_64 random(first_seed());
  constexpr std::array<std::uint8_t, 12> kCommon = {0x0f, 0x41, 0x4d, 0x4f, 0x64, 0x65,
                                                    0x66, 0x67, 0xc4, 0xf3, 0xff, 0x24};
  Bytes code(kPage);
  std::size_t next = 0;
  int steps = 0;
  const Interrupter interrupter(guest.thread);
  run.on_fault = run.on_system_call = [&] {
    for (std::uint64_t& value : run.registers.general) {
      value = random() % 2 == 0 ? guest.data + kPage : secrets[random() % secrets.size()] - random() % 2 * guest.base;
    }
    run.registers.rip = guest.code + ++next;
    ++steps;
    return next < kPage;
  };
  run.on_interrupt = [&] {
    Interrupter::arm();
    return run.on_fault();
  };
  for (const Code kind : {Code::kFixed, Code::kChanging, Code::kFixed}) {
    std::ranges::generate(code, [&] { return random() % 4 == 0 ? kCommon[random() % kCommon.size()] : random(); });
    guest.load(code, kind);
    for (next = 0; next < kPage; ++next) {
      TestGuest::call(run, guest.code + next, {}, guest.stack);
    }
  }
  EXPECT_GT(steps, kPage);
  run.on_interrupt = [] { return true; };
}

TEST_P(EscapeTest, AbsoluteAddressStaysInside) {
  Bytes code = CODE("movabs al, [0x1111111111111111]; ret");
  std::memcpy(&code[1], &secrets[2], sizeof secrets[2]);
  expect_confined(code);
}

TEST_P(EscapeTest, StringInstructionStopsAtEachGuard) {
  guest.protect(0, kPage, PROT_READ | PROT_WRITE);
  guest.protect(TestGuest::kSize - kPage, kPage, PROT_READ | PROT_WRITE);
  for (const Bytes& code :
       {CODE("mov edi, 8; mov rcx, -1; std; rep stosq"), CODE("mov rdi, -64; mov ecx, -1; rep stosb")}) {
    EXPECT_FALSE(guest.call(code));
    EXPECT_EQ(run.last_fault.signal, SIGSEGV);
  }
}

TEST_P(EscapeTest, BranchesCannotReachTheHostsCode) {
  static bool was_reached = false;
  const auto target = reinterpret_cast<std::uint64_t>(+[] { was_reached = true; });
  for (const Bytes& code :
       {CODE("jmp rdi"), CODE("call rdi"), CODE("push rdi; ret"), CODE("call 2f; ret; 2: mov [rsp], rdi; ret")}) {
    EXPECT_FALSE(guest.call(code, {target}));
    EXPECT_EQ(run.last_fault.address, target);
  }
  EXPECT_FALSE(was_reached);
}

TEST_P(EscapeTest, InstructionHiddenInAnotherIsTranslatedToo) {
  EXPECT_FALSE(guest.call(CODE("2: mov eax, 0x90ef010f; jmp 2b + 1")));
  EXPECT_EQ(run.last_fault.refused, "wrpkru");
}

TEST_P(EscapeTest, UnbalancedCallsAndReturnsLeaveTheHostsStacksAlone) {
  EXPECT_EQ(guest.call(CODE("xor eax, eax; 2: call 3f; ud2; 3: pop rcx; inc eax; cmp eax, 200000; jne 2b; ret")),
            200'000);
  EXPECT_EQ(guest.call(CODE(
                "xor eax, eax; lea rdx, [rip + 3f]; 2: push rdx; nop; ret; 3: inc eax; cmp eax, 200000; jne 2b; ret")),
            200'000);
}

// The cache is about to be filled with zeros, which are `add [rax], al`. It only waits for one slow thread to leave.
TEST_P(EscapeTest, NoThreadGetsBackIntoACacheThatIsBeingEmptied) {
  TestGuest narrow(Width::kNarrow);
  EXPECT_EQ(narrow.call(CODE("mov eax, 1; ret")), 1);
  Thread slow(narrow.machine);
  slow.is_in_guest = true;
  std::thread emptier([&] { narrow.machine.lay_out(); });
  while (slow.attention == 0) {
    std::this_thread::yield();
  }

  std::atomic<bool> has_run = false;
  auto got_in_early = std::async(std::launch::async, [&, caller = gettid()] {
    for (long call = 0; call != SYS_futex && !has_run; std::this_thread::yield()) {
      std::ifstream(text("/proc/self/task/", caller, "/syscall")) >> call;
    }
    const bool result = has_run;
    slow.is_in_guest = false;
    return result;
  });
  // This run ends without a look into the cache.
  EXPECT_TRUE(TestGuest::call(narrow.run, TestGuest::kReturnAddress, {}, narrow.stack));
  EXPECT_EQ(narrow.call(), 1);
  has_run = true;
  EXPECT_FALSE(got_in_early.get());
  emptier.join();
}

TEST_P(EscapeTest, JumpsToUnreadableCodeCountAsMemory) {
  constexpr std::uint64_t kJumps = 1000;
  constexpr std::uint64_t kApart = 16 << 10;
  const std::uint64_t unreadable = guest.stack + TestGuest::kPart;
  guest.machine.set_code(unreadable, kJumps * kApart, Code::kChanging);
  const std::size_t before = guest.machine.memory_used();
  for (std::uint64_t jump = 0; jump < kJumps; ++jump) {
    EXPECT_FALSE(TestGuest::call(run, unreadable + jump * kApart, {}, guest.stack));
  }
  EXPECT_GT(guest.machine.memory_used() - before, kJumps * 100);
}

TEST_P(EscapeTest, DangerousInstructionsAreRefusedByName) {
  expect_refused(CODE("wrpkru"), "wrpkru");
  expect_refused(CODE("rdpkru"), "rdpkru");
  expect_refused(CODE("int 0x80"), "int 0x80");
  expect_refused(CODE("sysenter"), "sysenter");
  expect_refused(CODE("iretq"), "iretq");
  expect_refused(Bytes{0xcb}, "ret far");
  expect_refused(Bytes{0x48, 0xff, 0x2f}, "jmp far");
  expect_refused(Bytes{0xff, 0x1f}, "call far");
  expect_refused(CODE("mov gs, eax"), "mov gs");
  expect_refused(CODE("mov ss, eax"), "mov ss");
  expect_refused(CODE("pop fs"), "pop fs");
  expect_refused(CODE("lgs eax, [rdi]"), "lgs");
  expect_refused(CODE("swapgs"), "swapgs");
  expect_refused(CODE("sgdt [rdi]"), "sgdt");
  expect_refused(CODE("lsl eax, ecx"), "lsl");
  expect_refused(CODE("xbegin 2f; 2:"), "xbegin");
  expect_refused(CODE("xsavec [rdi]"), "xsavec");
  expect_refused(CODE("xrstors [rdi]"), "xrstors");
  expect_refused(CODE("movdir64b rax, [rdi]"), "movdir64b");
  expect_refused(CODE("enqcmd rax, [rdi]"), "enqcmd");
  expect_refused(CODE("clzero"), "clzero");
  expect_refused(CODE("monitor"), "monitor");
  expect_refused(CODE("umonitor rax"), "umonitor");
  expect_refused(CODE("vmcall"), "vmcall");
  expect_refused(CODE("in al, dx"), "in al");
  expect_refused(CODE("insb"), "insb");
  expect_refused(CODE("vmovq rax, xmm16"), "vmovq");
  expect_refused(CODE("vmovups zmm0, [rdi]"), "vmovups");
  expect_refused(CODE("kmovw eax, k1"), "kmovw");
  expect_refused(CODE("tilerelease"), "tilerelease");
  expect_refused(Bytes{0x64, 0xac}, "lodsb");
  expect_refused(Bytes{0x67, 0xaa}, "stosb");
  expect_refused(Bytes{0x06}, "bytes 0x6");
}

TEST_P(EscapeTest, HostKeepsItsFlagsAndFloatingPointState) {
  constexpr std::uint64_t kTrapDirectionAndAlignment = 0x40500;
  const auto expect_host_state = [] {
    EXPECT_EQ(__builtin_ia32_readeflags_u64() & kTrapDirectionAndAlignment, 0);
    EXPECT_EQ(_mm_getcsr() & 0xffc0, 0x1f80);
    EXPECT_EQ(std::fegetround(), FE_TONEAREST);
    const volatile long double third = 1.0L / 3;
    EXPECT_EQ(third * 3, 1.0L);
    return true;
  };
  run.on_host_call = expect_host_state;
  run.on_system_call = expect_host_state;
  const Bytes spoil = CODE(
      "std; push 0xe040; ldmxcsr [rsp]; push 0xc00; fldcw [rsp]; add rsp, 16\n"
      "fld1; fld1; fld1; fld1; fld1; fld1; fld1; fld1; fld1");
  for (const Bytes& ending :
       {CODE("ret"), CODE("int 0x7f; ret"), CODE("syscall; ret"), CODE("mov al, [0]"), CODE("fwait")}) {
    Bytes code = spoil;
    code.insert(code.end(), ending.begin(), ending.end());
    Thread thread(guest.machine);
    TestRun fresh(thread);
    fresh.on_host_call = fresh.on_system_call = expect_host_state;
    guest.load(code);
    EXPECT_EQ(TestGuest::call(fresh, guest.code, {}, guest.stack).has_value(), ending.back() == 0xc3);
    expect_host_state();
  }
}

TEST_P(EscapeTest, TrapAndAlignmentFlagsCannotBeSet) {
  for (const std::uint64_t flag : {1 << 8, 1 << 18}) {
    EXPECT_FALSE(guest.call(CODE("push rdi; popfq; ret"), {flag}));
    EXPECT_EQ(run.last_fault.refused, "popfq");

    run.on_system_call = [&] {
      run.registers.flags |= flag;  // As a signal frame might.
      return true;
    };
    EXPECT_EQ(
        guest.call(CODE("syscall; mov eax, [rdi + 1]; pushfq; pop rax; ret"), {guest.data}).value_or(UINT64_MAX) & flag,
        0);
  }
}

TEST_P(EscapeTest, RestoredStateIsOnlyTheGuests) {
  std::memset(guest.at(guest.data), 0xff, kPage);  // Every part, such as the protection keys, and a bad MXCSR.
  EXPECT_EQ(guest.call(CODE("mov eax, -1; mov edx, -1; xrstor [rdi]; fninit; stmxcsr [rdi]; mov eax, [rdi]; ret"),
                       {guest.data}),
            0xffff);
}

TEST_P(EscapeTest, RegistersHoldNothingOfTheHosts) {
  const auto fill_vectors = [] {
    asm volatile(
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\nvpcmpeqb %%ymm\\n, %%ymm\\n, %%ymm\\n\n.endr\nfldpi\nfstp "
        "%%st(0)"
        :
        :
        : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12",
          "xmm13", "xmm14", "xmm15");
    return true;
  };
  run.on_host_call = fill_vectors;
  run.on_system_call = [&] {
    for (unsigned name = 0; name < 16; ++name) {
      if (name != kRsp && name != kRcx && name != kR11) {
        EXPECT_EQ(run.registers.general[name], name == kRax ? 8 : 0) << name;
      }
    }
    XsaveImage image;
    run.save_vectors(image);
    EXPECT_EQ(image.legacy.low, VectorHalves{});
    EXPECT_EQ(image.high, VectorHalves{});
    EXPECT_EQ(image.legacy.x87, FxsaveImage().x87);
    return true;
  };
  for (const Bytes& code : {CODE("fnop; syscall; ret"), CODE("int 0x7f; fnop; syscall; ret")}) {
    guest.load(code);
    fill_vectors();
    EXPECT_TRUE(guest.call());
  }
  EXPECT_EQ(guest.call(CODE("or rax, -1; mov rax, rcx; or rax, r11; ret")), 0);
}

TEST_P(EscapeTest, NoInstructionShowsWhereTranslatedCodeIs) {
  EXPECT_EQ(guest.call(CODE("fld dword ptr [rdi]; fxsave64 [rdi]; mov rax, [rdi + 8]; or rax, [rdi + 16]; ret"),
                       {guest.data}),
            0);
  EXPECT_EQ(guest.call(CODE("fld dword ptr [rdi]; fnstenv [rdi]; mov rax, [rdi + 12]; or eax, [rdi + 20]; ret"),
                       {guest.data}),
            0);
  EXPECT_EQ(guest.call(CODE("call 2f; 2: pop rax; ret")), guest.code + 5);
  EXPECT_EQ(guest.call(CODE("mov rax, [rsp]; ret")), TestGuest::kReturnAddress);
  EXPECT_EQ(guest.call(CODE("rdgsbase rax; rdfsbase rcx; or rax, rcx; ret")), 0);
  EXPECT_EQ(guest.call(CODE("stosb; mov rax, rdi; ret"), {guest.data}), guest.data + 1);
}

TEST_P(EscapeTest, CountersAreTheGuestsOwnMemory) {
  for (const std::uint64_t secret : secrets) {
    guest.machine.count_branches(secret, kPage);
    EXPECT_EQ(guest.call(CODE("mov ecx, 9; xor eax, eax; 2: inc eax; dec ecx; jnz 2b; ret")), 9);
    guest.machine.lay_out();
  }
}

TEST_P(EscapeTest, AnotherUserOfGsGetsItBack) {
  if (!can_use_gs()) {
    GTEST_SKIP() << "the kernel keeps gs to itself";
  }
  const auto gs = [] {
    std::uint64_t value = 0;
    asm volatile("rdgsbase %0" : "=r"(value));
    return value;
  };
  asm volatile("wrgsbase %0" : : "r"(secrets[2]));
  run.on_host_call = [&] { return gs() == secrets[2]; };
  EXPECT_EQ(guest.call(CODE("int 0x7f; mov rax, [rdi]; ret"), {guest.data}), 0);
  EXPECT_EQ(gs(), secrets[2]);
  asm volatile("wrgsbase %0" : : "r"(0UL));
}

TEST_P(EscapeTest, GuestsOnOneThreadKeepToTheirOwnMemory) {
  TestGuest other(GetParam());
  *other.at(other.data) = kSecretByte;
  run.on_host_call = [&] { return other.call(CODE("movzx eax, byte ptr [rdi]; ret"), {other.data}) == kSecretByte; };
  EXPECT_EQ(guest.call(CODE("int 0x7f; movzx eax, byte ptr [rdi]; ret"), {other.data}), 0);
}

}  // namespace
}  // namespace cheri_jni::translator
