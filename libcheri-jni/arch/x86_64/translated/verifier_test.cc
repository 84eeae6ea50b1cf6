#include "libcheri-jni/arch/x86_64/translated/verifier.h"

#include <map>
#include <ranges>

#include "libcheri-jni/arch/x86_64/translated/generated_test.h"
#include "libcheri-jni/arch/x86_64/translated/translator.h"

namespace cheri_jni::translator {
namespace {

// With the slots at -1024: homes to -897, then fs_base, gs_base, the base at -880, the mask at -872, the table at -864
// and the x87 gate at -856.
static_assert(offsetof(Slots, base) == 144 && offsetof(Slots, x87_gate) == 168 && kProbeDistance == 0x50800);
#define MASK "and r10, fs:[-872]; "
#define ADD_BASE "add r10, fs:[-880]; "
#define PROBE "mov r10d, [rsp - 0x50800]; "
#define LOOK_UP "mov rcx, fs:[-864]; mov cx, r10w; "
#define INSIDE "mov r10, fs:[-880]; mov edi, edi; lea rdi, [rdi + r10]; "
#define X87 "call fs:[-856]; "

constexpr std::uint32_t kOrigin = 4096;

std::string objection_to(const Bytes& code) {
  static Verifier verifier(-1024, true);
  const char* objection = verifier.check(code, kOrigin).objection;
  return objection == nullptr ? "" : objection;
}

#define EXPECT_OBJECTION(source, reason) EXPECT_EQ(objection_to(CODE(source)), reason)

TEST(VerifierTest, AcceptsEachSafeForm) {
  EXPECT_OBJECTION("mov rax, gs:[ebx + 8 * ecx - 4]; ret", "");
  EXPECT_OBJECTION(MASK "mov gs:[r10 - 0x8000], rax; jz 2f; mov rax, gs:[r10 + 0x8000]; 2: ret", "");
  EXPECT_OBJECTION("pext rsi, rax, fs:[-872]; mov al, gs:[rsi]; ret", "");
  EXPECT_OBJECTION("mov fs:[-904], rax; mov rax, fs:[-872]; ret", "");
  EXPECT_OBJECTION(INSIDE "rep stosb; ret", "");
  EXPECT_OBJECTION("movzx ecx, al; lock bts gs:[eax], rcx; ret", "");
  EXPECT_OBJECTION(X87 "fld1; paddb mm0, mm1; ret", "");
  EXPECT_OBJECTION("2: " PROBE "call 2b; " LOOK_UP "jmp [8 * rcx]", "");
  EXPECT_OBJECTION("2: jmp 2b - 4096 + 32", "");
}

TEST(VerifierTest, ConfinesEachAddress) {
  const char* const unconfined = "has an address that is not confined";
  EXPECT_OBJECTION("mov al, [rax]; ret", unconfined);
  EXPECT_OBJECTION("mov al, [eax]; ret", unconfined);
  EXPECT_OBJECTION("mov al, gs:[-8]; ret", unconfined);
  EXPECT_OBJECTION("mov al, fs:[rax - 1024]; ret", unconfined);
  EXPECT_OBJECTION("addr32 mov al, fs:[-1024]; ret", unconfined);
  EXPECT_OBJECTION(MASK "mov al, gs:[r10 + rax]; ret", unconfined);
  EXPECT_OBJECTION(MASK "vpgatherqq xmm0, gs:[r10 + xmm1], xmm2; ret", unconfined);
  EXPECT_OBJECTION("prefetcht0 [rax]; ret", unconfined);
  EXPECT_OBJECTION("movzx ecx, al; bts fs:[-904], rcx; ret", unconfined);
  EXPECT_OBJECTION(INSIDE ".byte 0x67; stosb; ret", unconfined);
  EXPECT_OBJECTION(INSIDE ".byte 0x64; maskmovdqu xmm0, xmm1; ret", unconfined);
  EXPECT_OBJECTION(MASK "mov al, gs:[r10 + 0x8001]; ret", "has a displacement that passes the guard");
  EXPECT_OBJECTION(MASK "mov al, gs:[r10 - 0x8001]; ret", "has a displacement that passes the guard");

  const char* const unmasked = "has an address that is not masked";
  EXPECT_OBJECTION("mov al, gs:[r10]; ret", unmasked);
  EXPECT_OBJECTION(MASK "inc r10; mov al, gs:[r10]; ret", unmasked);
  EXPECT_OBJECTION(MASK "xchg rax, r10; mov al, gs:[r10]; ret", unmasked);
  EXPECT_OBJECTION(MASK "cmovz r10, rax; mov al, gs:[r10]; ret", unmasked);
  EXPECT_OBJECTION("and rdx, fs:[-872]; mul rcx; mov al, gs:[rdx]; ret", unmasked);
  EXPECT_OBJECTION("and rcx, fs:[-872]; loop 2f; mov al, gs:[rcx]; 2: ret", unmasked);
  EXPECT_OBJECTION("and r10w, fs:[-872]; mov al, gs:[r10]; ret", "reaches past its slots");
  EXPECT_OBJECTION("and r10, fs:[-904]; mov al, gs:[r10]; ret", unmasked);
  EXPECT_OBJECTION("and r10, gs:[eax - 872]; mov al, gs:[r10]; ret", unmasked);
  EXPECT_OBJECTION("2: and rbx, fs:[-872]; " PROBE "call 2b; mov al, gs:[rbx]; ret", unmasked);

  const char* const outside = "has a string pointer that may be outside";
  EXPECT_OBJECTION("stosb; ret", outside);
  EXPECT_OBJECTION(INSIDE "movsb; ret", outside);
  EXPECT_OBJECTION(INSIDE "stosb; stosb; ret", outside);
  EXPECT_OBJECTION("mov r10, fs:[-880]; lea rdi, [rdi + r10]; stosb; ret", outside);
  EXPECT_OBJECTION("mov r10, fs:[-888]; mov edi, edi; lea rdi, [rdi + r10]; stosb; ret", outside);
  EXPECT_OBJECTION("mov r10, fs:[-880]; mov edi, edi; lea rdi, [rdi + 2 * r10]; stosb; ret", outside);
  EXPECT_OBJECTION("mov r10, fs:[-880]; mov edi, edi; lea edi, [rdi + r10]; stosb; ret", outside);
  EXPECT_OBJECTION("mov r10, fs:[-880]; mov edi, edi; lea rdi, [rdi + r10 + 1]; stosb; ret", outside);
  EXPECT_OBJECTION("vmaskmovdqu xmm0, xmm1; ret", outside);

  EXPECT_OBJECTION("bt gs:[eax], rcx; ret", "has a bit number of any size");
  EXPECT_OBJECTION("movzx ecx, ax; bt gs:[eax], rcx; ret", "has a bit number of any size");
  EXPECT_OBJECTION("mov al, fs:[-1025]; ret", "reaches past its slots");
  EXPECT_OBJECTION("mov fs:[-903], rax; ret", "reaches past its slots");
  EXPECT_OBJECTION("xchg fs:[-872], rax; ret", "reaches past its slots");
  EXPECT_OBJECTION("mov rax, fs:[-871]; ret", "reaches past its slots");
}

TEST(VerifierTest, ConfinesEachAddressWithoutGs) {
  const char* const unconfined = "has an address that is not confined";
  EXPECT_OBJECTION(MASK ADD_BASE "mov [r10 - 0x8000], rax; mov rax, [r10 + 0x8000]; ret", "");
  EXPECT_OBJECTION(INSIDE "mov al, [rdi]; ret", "");
  EXPECT_OBJECTION(MASK ADD_BASE "mov al, [r10 + 0x8001]; ret", "has a displacement that passes the guard");
  EXPECT_OBJECTION(MASK "mov al, [r10]; ret", unconfined);
  EXPECT_OBJECTION(ADD_BASE "mov al, [r10]; ret", unconfined);
  EXPECT_OBJECTION(MASK ADD_BASE ADD_BASE "mov al, [r10]; ret", unconfined);
  EXPECT_OBJECTION(MASK "add r10, fs:[-888]; mov al, [r10]; ret", unconfined);
  EXPECT_OBJECTION(MASK ADD_BASE "mov al, [r10d]; ret", unconfined);
  EXPECT_OBJECTION(MASK ADD_BASE "mov al, fs:[r10]; ret", unconfined);
  EXPECT_OBJECTION(MASK ADD_BASE "mov al, [r10 + rax]; ret", unconfined);
  EXPECT_OBJECTION(MASK ADD_BASE "mov r10, [r10]; mov al, [r10]; ret", unconfined);
  EXPECT_OBJECTION(MASK ADD_BASE "mov al, gs:[r10]; ret", "has an address that is not masked");
  EXPECT_OBJECTION(MASK ADD_BASE "bts [r10], rcx; ret", "has a bit number of any size");
  EXPECT_OBJECTION(MASK "add fs:[-880], r10; ret", "reaches past its slots");
  EXPECT_OBJECTION(MASK "2: " ADD_BASE "mov al, [r10]; jmp 2b", "branches to what is no target");

  Verifier without_gs(-1024, false);
  for (const Bytes& code : {CODE("mov al, gs:[eax]; ret"), CODE(MASK "mov al, gs:[r10]; ret")}) {
    EXPECT_STREQ(without_gs.check(code, kOrigin).objection, "uses gs, which does not hold its base");
  }
}

TEST(VerifierTest, KeepsTheHostsRegisters) {
  const char* const hosts = "names a register of the host's";
  EXPECT_OBJECTION("mov rsp, rax; ret", hosts);
  EXPECT_OBJECTION("mov al, spl; ret", hosts);
  EXPECT_OBJECTION("lea rax, [rsp]; ret", hosts);
  EXPECT_OBJECTION("lea rax, [rip]; ret", hosts);
  EXPECT_OBJECTION("mov al, gs:[esp]; ret", hosts);
  EXPECT_OBJECTION("mov gs, eax; ret", hosts);
  EXPECT_OBJECTION("mov r10d, [rsp - 8]; ret", hosts);
  const char* const without_gate = "uses the x87 unit without calling its gate";
  EXPECT_OBJECTION("fld1; ret", without_gate);
  EXPECT_OBJECTION("emms; ret", without_gate);
  EXPECT_OBJECTION("fwait; ret", without_gate);
  EXPECT_OBJECTION("movq2dq xmm0, mm0; ret", without_gate);
  EXPECT_OBJECTION("fisttp dword ptr gs:[eax]; ret", without_gate);
  EXPECT_OBJECTION("fldcw gs:[eax]; ret", without_gate);
}

TEST(VerifierTest, RefusesWhatIsNotListed) {
  for (const Bytes& code : {CODE("syscall"),         CODE("int 0x80"),        CODE("wrgsbase rax"),
                            CODE("wrpkru"),          CODE("popfq"),           CODE("push rax"),
                            CODE("xrstor gs:[eax]"), CODE("fxsave gs:[eax]"), CODE("fnstenv gs:[eax]"),
                            CODE("xlatb"),           CODE("cpuid"),           CODE("jmp rax"),
                            CODE("call gs:[eax]"),   CODE("jmp [8 * rcx]"),   CODE("call fs:[-848]"),
                            CODE("ret 8"),           CODE("xbegin 2f; 2:"),   CODE("vpaddd zmm0, zmm0, zmm0"),
                            CODE("rdsspq rax"),      CODE("outsb"),           Bytes{0x66, 0xe9, 0, 0, 0, 0},
                            Bytes{0x66, 0xc3},       Bytes{0x67, 0xeb, 0}}) {
    EXPECT_EQ(objection_to(code), "is not on the list") << listing(code);
  }
  for (const Bytes& code :
       {Bytes{0x65, 0x2e, 0x67, 0x8a, 0}, Bytes{0x64, 0x65, 0x67, 0x8a, 0}, Bytes{0x41, 0x66, 0x89, 0xc0},
        Bytes{0xf3, 0x89, 0xc0}, Bytes{0xf2, 0xf3, 0x0f, 0x58, 0xc0}}) {
    EXPECT_EQ(objection_to(code), "has a prefix that is not allowed") << listing(code);
  }
  EXPECT_EQ(objection_to({0xb8, 0, 0, 0, 0, 0xb8, 0xc3}), "is no instruction");
}

TEST(VerifierTest, ConfinesBranches) {
  const char* const no_target = "branches to what is no target";
  EXPECT_OBJECTION("2: mov eax, 0x90ef010f; jmp 2b + 1", no_target);
  EXPECT_OBJECTION("jmp 2f; 2:", no_target);
  EXPECT_OBJECTION("2: jmp 2b - 64", no_target);
  EXPECT_OBJECTION("2: jmp 2b - 4096 + 9", no_target);
  EXPECT_OBJECTION("2: jmp 2b - 4096 - 32", no_target);
  EXPECT_OBJECTION(MASK "2: nop; mov al, gs:[r10]; jmp 2b", no_target);
  EXPECT_OBJECTION("jz 2f; " MASK "2: mov al, gs:[r10]; ret", no_target);
  EXPECT_OBJECTION("jz 2f; mov r10, fs:[-880]; 2: mov edi, edi; lea rdi, [rdi + r10]; stosb; ret", no_target);
  EXPECT_OBJECTION("jz 2f; " X87 "2: fld1; ret", no_target);
  EXPECT_OBJECTION(PROBE "2: call 2b; ret", no_target);
  EXPECT_OBJECTION("mov rcx, fs:[-864]; 2: mov cx, r10w; jmp [8 * rcx]; jmp 2b", no_target);
  EXPECT_OBJECTION("2: call 2b; ret", "calls without a probe");
  EXPECT_OBJECTION(LOOK_UP "call [8 * rcx]; ret", "calls without a probe");
  EXPECT_OBJECTION("nop", "runs off the end of its block");
  EXPECT_OBJECTION("2: jz 2b", "runs off the end of its block");
  EXPECT_OBJECTION("2: " PROBE "call 2b", "runs off the end of its block");
}

// The translator's real output, with one guard removed at a time.
TEST(VerifierTest, RejectsEveryMutantOfTranslatedPrograms) {
  TestGuest guest(Width::kNarrow);
  Places::Pool pool(1 << 20);
  const Module module = {guest.data, guest.data, false, Places(pool, guest.code, guest.data), {}};
  const auto translator = std::make_unique<Translator>();
  BranchCounts branches;
  std::map<std::string, int> counts;
  for (unsigned seed = 0; seed < 30; ++seed) {
    const bool has_gs = seed % 3 != 2;
    Verifier verifier(offset_of_slots(), has_gs);
    branches.start(guest.data, seed % 2 * TestGuest::kPart);
    guest.load(Generator(seed, guest.code, guest.data).program());
    for (std::uint64_t address = guest.code; address != 0;) {
      const GuestMemory memory = {guest.base, (seed % 3 == 0 ? kNarrowSize : TestGuest::kSize) - 1};
      const Block& block = translator->translate({memory, has_gs, branches, module, address, kOrigin, false, 0});
      const Bytes code(block.code.begin(), block.code.end());
      ASSERT_STREQ(verifier.check(code, kOrigin).objection, nullptr) << listing(code);
      const auto mutate = [&](const char* kind, std::size_t offset, std::size_t size, std::uint8_t byte) {
        Bytes mutant = code;
        std::fill_n(&mutant[offset], size, byte);
        EXPECT_NE(verifier.check(mutant, kOrigin).objection, nullptr)
            << kind << " at " << hexadecimal(offset) << listing(code);
        ++counts[kind];
      };
      for (std::size_t offset = 0, length = 0; offset < code.size(); offset += length) {
        const Decoded decoded(std::span(code).subspan(offset));
        length = decoded.length;
        const std::int64_t slot = decoded.raw.disp.value - offset_of_slots();
        if (code[offset] == 0x65) {
          mutate("no segment", offset, 1, 0x90);
          mutate("the host's segment", offset, 1, 0x64);
        } else if (code[offset] == 0x64 && slot == offsetof(Slots, base)) {
          mutate("no base", offset, length, 0x90);
        } else if (code[offset] == 0x64 && slot == offsetof(Slots, x87_gate)) {
          mutate("no x87 gate", offset, length, 0x90);
        } else if (code[offset] == 0x64 && decoded.mnemonic == ZYDIS_MNEMONIC_AND && slot == offsetof(Slots, mask) &&
                   code[offset + length] == (has_gs ? 0x65 : 0x64) &&
                   decoded.operands[0].reg.value != ZYDIS_REGISTER_RSI &&
                   decoded.operands[0].reg.value != ZYDIS_REGISTER_RDI) {
          mutate("no mask", offset, length, 0x90);
        } else if (decoded.raw.disp.value == -kProbeDistance) {
          mutate("no probe", offset, length, 0x90);
        }
        if (code[offset] == 0x64) {
          mutate("another slot", offset + decoded.raw.disp.offset + 2, 1, 0x7f);
        }
        if (decoded.raw.imm[0].is_relative != 0 && decoded.raw.imm[0].size == 32) {
          mutate("another target", offset + length - 2, 1, 0x7f);
        }
      }
      // On to the code after the last instruction that the emulator does, if that ended the block.
      const auto last = std::ranges::max(block.points | std::views::transform([](const Point& point) {
                                           return point.address == Point::kInR10 ? 0 : std::uint64_t{point.address};
                                         }));
      const Decoded ending(std::span(guest.at(last), kLongestInstruction));
      address = ending.mnemonic == ZYDIS_MNEMONIC_POPFQ ? last + ending.length : 0;
    }
  }
  EXPECT_EQ(counts.size(), 8) << testing::PrintToString(counts);
}

}  // namespace
}  // namespace cheri_jni::translator
