// Makes random programs that cannot fault, of random bytes that decode as instructions which a guest may use.
#pragma once

#include <algorithm>
#include <random>
#include <string>

#include "libcheri-jni/arch/x86_64/translated/assembler.h"
#include "libcheri-jni/arch/x86_64/translated/decoded.h"
#include "libcheri-jni/arch/x86_64/translated/guest_test.h"

namespace cheri_jni::translator {

inline std::string listing(std::span<const std::uint8_t> code) {
  std::string lines;
  ZydisDisassembledInstruction instruction;
  for (std::size_t offset = 0;
       offset < code.size() && ZYAN_SUCCESS(ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, offset, &code[offset],
                                                                  code.size() - offset, &instruction));
       offset += instruction.info.length) {
    lines += text('\n', hexadecimal(offset), ' ', std::string_view(instruction.text));
  }
  return lines;
}

// A program is a function that loads every register from its data, works on a stack there, and stores them all.
class Generator {
 public:
  static constexpr std::int32_t kCompared = 64;  // Before this are its caller's rsp and MXCSR.
  static constexpr std::int32_t kDataSize = 8192;

  Generator(unsigned seed, std::uint64_t code, std::uint64_t data) : random_(seed), code_(code), data_(data) {}

  Bytes program() {
    out_.clear();
    append(CODE("push rbx; push rbp; push r12; push r13; push r14; push r15"));
    on_data(kStore, kRsp, 0);
    on_data({0xae, 0, 1}, 3, 8);  // stmxcsr
    out_.move(kRsp, data_ + kDataSize - 512);
    append(CODE("push 0x1f80; ldmxcsr [rsp]\n.irp n, 0,1,2,3,4,5,6,7\nmovq mm\\n, rsp\n.endr\nfninit; push 0; popfq"));
    move_registers(kLoad, 0x10);
    body(70, 0);
    move_registers(kStore, 0x11);
    append(CODE("pushfq; stmxcsr [rsp - 8]; fnstsw [rsp - 16]; fstp tbyte ptr [rsp - 32]; fninit; vzeroupper"));
    on_data({0xae, 0, 1}, 2, 8);  // ldmxcsr
    on_data(kLoad, kRsp, 0);
    append(CODE("pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx; ret"));
    return {out_.code().begin(), out_.code().end()};
  }

  Bytes data() {
    Bytes bytes(kDataSize);
    std::ranges::generate(bytes, [&] { return below(4) == 0 ? 0 : below(256); });
    return bytes;
  }

 private:
  static constexpr std::int32_t kCounters = 64;
  static constexpr std::int32_t kRegisters = 128;
  static constexpr std::int32_t kMiddle = 3072;  // Of what instructions work on.

  unsigned below(unsigned limit) { return random_() % limit; }

  // The translator has most to do for r10 and r11.
  std::uint8_t any_register() {
    const unsigned number = below(3) == 0 ? kR10 + below(2) : below(16);
    return number == kRsp ? any_register() : number;
  }

  void append(std::span<const std::uint8_t> bytes) {
    for (const std::uint8_t byte : bytes) {
      out_.bytes({byte});
    }
  }

  // Relative to rip. The assembler has no such form, but that of [rbp + displacement] differs only in its mode.
  void on_data(Opcode opcode, std::uint8_t reg, std::int32_t offset, unsigned immediate_size = 0) {
    out_.emit(opcode, reg, at(kRbp, INT32_MAX));
    out_.change(out_.size() - 5, (reg & 7) << 3 | 5, 1);
    out_.change(out_.size() - 4, data_ + offset - (code_ + out_.size() + immediate_size), 4);
  }

  void move_registers(Opcode general, std::uint8_t vector) {
    for (std::uint8_t number = 0; number < 16; ++number) {
      if (number != kRsp || general.byte == kStore.byte) {
        on_data(general, number, kRegisters + 8 * number);
      }
      on_data({vector, Opcode::kVex | Opcode::kLong, 1}, number, kRegisters + 128 + 32 * number);
    }
  }

  std::uint16_t branch(std::initializer_list<std::uint8_t> opcode) {
    out_.bytes(opcode);
    out_.value(0, 4);
    return out_.size();
  }
  void aim(std::uint16_t branch_end, std::uint16_t target) { out_.change(branch_end - 4, target - branch_end, 4); }
  void on_register(std::uint8_t opcode, std::uint8_t name) {
    out_.emit({opcode, Opcode::kNoModRm}, 0, in_register(name));
  }

  void body(unsigned length, int depth) {
    while (length-- != 0) {
      depth < 3 && below(7) == 0 ? construct(depth + 1) : instruction();
    }
  }

  void construct(int depth) {
    const std::uint8_t name = any_register();
    switch (below(10)) {
      case 0:
      case 1: {
        const std::uint16_t skip = branch({0x0f, static_cast<std::uint8_t>(0x80 + below(16))});
        body(1 + below(5), depth);
        const std::uint16_t done = below(2) == 0 ? branch({0xe9}) : 0;
        aim(skip, out_.size());
        if (done != 0) {
          body(below(3), depth);
          aim(done, out_.size());
        }
        return;
      }
      case 2: {
        on_data({0xc6}, 0, kCounters + depth, 1);
        out_.value(3, 1);
        const std::uint16_t head = out_.size();
        body(1 + below(6), depth);
        on_data({0xfe}, 1, kCounters + depth);  // dec
        return aim(branch({0x0f, 0x85}), head);
      }
      case 3:
        return call(depth, name);
      case 4:
        on_register(0x50, below(8) == 0 ? static_cast<std::uint8_t>(kRsp) : name);
        body(below(4), depth);
        return on_register(0x58, any_register());
      case 5:
        out_.move(name, data_ + kMiddle);
        out_.emit({0xff}, 6, at(below(2) == 0 ? name : static_cast<std::uint8_t>(kRsp), 8));    // push
        out_.emit({0x8f}, 0, at(below(2) == 0 ? name : static_cast<std::uint8_t>(kRsp), -16));  // pop
        append(CODE("pushfq; push -3; sub rsp, 24"));
        body(below(4), depth);
        return append(CODE("add rsp, 40"));
      case 6:
        out_.move(kRsi, data_ + kMiddle + below(100));
        out_.move(kRdi, data_ + kMiddle + below(300));
        out_.move(kRcx, below(20));
        return append(std::array{CODE("rep movsb"), CODE("std; rep movsq; cld"), CODE("rep stosd"), CODE("repe cmpsb"),
                                 CODE("repne scasw"), CODE("lodsq; stosb"), CODE("maskmovdqu xmm1, xmm2"),
                                 CODE("mov rbx, rsi; xlatb"), CODE("inc ecx; 2: lea r10, [r10 + rcx]; loop 2b"),
                                 CODE("jrcxz 2f; not r11; 2:")}[below(10)]);
      case 7:
        out_.move(name, data_ + kMiddle);
        append(CODE("vpsrad ymm3, ymm3, 26"));
        out_.emit(
            {0x90, static_cast<std::uint8_t>(Opcode::kVex | below(2) * Opcode::kLong | below(2) * Opcode::kWide), 2, 1},
            9, {.base = name, .index = 3, .shift = static_cast<std::uint8_t>(below(4)), .displacement = 4},
            5);  // Gather.
        return;
      case 8:
        append(CODE("push rbp; mov rbp, rsp; and rsp, -32; lea rsp, [rsp - 64]"));
        return append(std::array{CODE("leave"), CODE("enter 16, 0; leave; mov rsp, rbp; pop rbp"),
                                 CODE("mov r10, rbp; xchg r10, rsp; pop rbp"),
                                 CODE("push rbp; pop rsp; pop rbp")}[below(4)]);
      default:
        return append(std::array{
            CODE("call 2f; 2: pop r11"), CODE("lea r10, [rip + 2f]; push r10; ret; ud2; 2:"),
            CODE("lea r11, [rip + 2f]; jmp r11; ud2; 2:"), CODE("mov [rsp - 9], ch; add ah, [rsp - 8]"),
            CODE("call 3f; ud2; 3: lea r11, [rip + 2f]; mov [rsp], r11; test eax, eax; ret; 2: test eax, eax"),
            CODE("push rax; call 3f; jmp 2f; 3: ret 8; 2:")}[below(6)]);
    }
  }

  void call(int depth, std::uint8_t name) {
    const std::uint16_t over = branch({0xe9});
    body(below(5), depth);
    out_.bytes({0xc3});
    aim(over, out_.size());
    if (below(2) == 0) {
      return aim(branch({0xe8}), over);
    }
    out_.move(name, code_ + over);
    out_.emit(kStore, name, at(kRsp, -32));
    out_.emit({0xff}, 2, below(2) == 0 ? in_register(name) : at(kRsp, -32));
  }

  Bytes random_instruction() {
    Assembler& out = candidate_;
    out.clear();
    constexpr std::array<std::uint8_t, 8> kPrefixes = {0, 0, 0, 0, 0, 0, 0xf2, 0xf3};
    const bool is_vex = below(5) == 0;
    const unsigned traits = below(2) * Opcode::kWide |
                            (is_vex ? Opcode::kVex | below(2) * Opcode::kLong
                                    : (below(4) == 0 ? Opcode::kData16 : 0) | (below(16) == 0 ? Opcode::kLock : 0));
    const Opcode opcode = {static_cast<std::uint8_t>(below(256)), static_cast<std::uint8_t>(traits),
                           static_cast<std::uint8_t>(below(2) == 0 && !is_vex ? 0 : 1 + below(5) / 2),
                           is_vex ? static_cast<std::uint8_t>(below(4)) : kPrefixes[below(8)]};
    const std::uint8_t reg = below(4) == 0 ? below(8) : any_register();
    Operand operand = in_register(below(4) == 0 ? below(8) : any_register());
    if (below(2) == 0) {
      operand = at(below(5) == 0 ? static_cast<std::uint8_t>(kRsp) : operand.base,
                   (static_cast<std::int32_t>(below(9)) - 4) * 32);
      operand.index = below(3) == 0 ? any_register() : kNoRegister;
      operand.shift = below(4);
    }
    out.emit(opcode, reg, operand, below(2) == 0 ? 0 : any_register());
    out.value(random_(), 8);
    return {out.code().begin(), out.code().end()};
  }

  static bool is_usable(const Decoded& decoded) {
    const auto is_among = [](auto value, std::initializer_list<decltype(value)> list) {
      return std::ranges::count(list, value) != 0;
    };
    // clang-format off
    if (!decoded.is_valid() || decoded.has(ZYDIS_ATTRIB_IS_PRIVILEGED) ||
        !is_among(decoded.meta.isa_ext, {ZYDIS_ISA_EXT_BASE, ZYDIS_ISA_EXT_LONGMODE, ZYDIS_ISA_EXT_X87, ZYDIS_ISA_EXT_MMX,
            ZYDIS_ISA_EXT_SSE, ZYDIS_ISA_EXT_SSE2, ZYDIS_ISA_EXT_SSE3, ZYDIS_ISA_EXT_SSSE3, ZYDIS_ISA_EXT_SSE4, ZYDIS_ISA_EXT_AVX,
            ZYDIS_ISA_EXT_AVX2, ZYDIS_ISA_EXT_FMA, ZYDIS_ISA_EXT_F16C, ZYDIS_ISA_EXT_BMI1, ZYDIS_ISA_EXT_BMI2, ZYDIS_ISA_EXT_LZCNT,
            ZYDIS_ISA_EXT_MOVBE, ZYDIS_ISA_EXT_AES, ZYDIS_ISA_EXT_PCLMULQDQ,
            __builtin_cpu_supports("sha") ? ZYDIS_ISA_EXT_SHA : ZYDIS_ISA_EXT_BASE,
            __builtin_cpu_supports("adx") ? ZYDIS_ISA_EXT_ADOX_ADCX : ZYDIS_ISA_EXT_BASE}) ||
        is_among(decoded.meta.category, {ZYDIS_CATEGORY_SYSTEM, ZYDIS_CATEGORY_IO, ZYDIS_CATEGORY_INTERRUPT, ZYDIS_CATEGORY_SEGOP}) ||
        is_among(decoded.mnemonic, {ZYDIS_MNEMONIC_DIV, ZYDIS_MNEMONIC_IDIV, ZYDIS_MNEMONIC_CPUID, ZYDIS_MNEMONIC_UD0,
            ZYDIS_MNEMONIC_UD1, ZYDIS_MNEMONIC_UD2, ZYDIS_MNEMONIC_STD, ZYDIS_MNEMONIC_CLI, ZYDIS_MNEMONIC_STI, ZYDIS_MNEMONIC_NOP,
            ZYDIS_MNEMONIC_LDMXCSR, ZYDIS_MNEMONIC_VLDMXCSR, ZYDIS_MNEMONIC_FLDCW, ZYDIS_MNEMONIC_FLDENV, ZYDIS_MNEMONIC_FRSTOR,
            ZYDIS_MNEMONIC_FNSTENV, ZYDIS_MNEMONIC_FNSAVE, ZYDIS_MNEMONIC_FXSAVE, ZYDIS_MNEMONIC_FXSAVE64, ZYDIS_MNEMONIC_FXRSTOR,
            ZYDIS_MNEMONIC_FXRSTOR64, ZYDIS_MNEMONIC_MONITOR, ZYDIS_MNEMONIC_MWAIT})) {
      return false;
    }
    // clang-format on
    return std::ranges::all_of(decoded.all_operands(), [&](const ZydisDecodedOperand& operand) {
      if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
        const bool may_be_misaligned = operand.mem.base == ZYDIS_REGISTER_RSP && operand.size >= 128;
        const bool is_flat = decoded.address_width == 64 && !decoded.has(ZYDIS_ATTRIB_HAS_SEGMENT);
        return (is_flat || operand.mem.type == ZYDIS_MEMOP_TYPE_AGEN) &&
               operand.visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT && decoded.has(ZYDIS_ATTRIB_HAS_MODRM) &&
               operand.mem.base != ZYDIS_REGISTER_NONE && operand.mem.base != ZYDIS_REGISTER_RIP &&
               operand.mem.base != operand.mem.index && !may_be_misaligned;
      }
      return operand.type != ZYDIS_OPERAND_TYPE_REGISTER ||
             (!is_among(ZydisRegisterGetClass(operand.reg.value), {ZYDIS_REGCLASS_SEGMENT, ZYDIS_REGCLASS_IP}) &&
              general_number(operand.reg.value) != kRsp);
    });
  }

  // Sets the registers that its address needs, and says whether it could.
  bool point_at_data(const Decoded& decoded) {
    for (const ZydisDecodedOperand& operand : decoded.all_operands()) {
      if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || operand.mem.type == ZYDIS_MEMOP_TYPE_AGEN) {
        continue;
      }
      const int base = general_number(operand.mem.base);
      const int index = general_number(operand.mem.index);
      const std::int64_t displacement = operand.mem.disp.value;
      if (decoded.meta.category == ZYDIS_CATEGORY_BITBYTE && decoded.operand_count_visible == 2 &&
          decoded.operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER) {
        const int number = general_number(decoded.operands[1].reg.value);
        if (number == base || number == index || base == kRsp) {
          return false;
        }
        out_.move(number, static_cast<std::int64_t>(below(8000)) - 4000);
      }
      if (base == kRsp && (index >= 0 || displacement >= 0)) {
        return false;  // Return addresses are there.
      }
      const std::uint64_t element = index < 0 ? 0 : random_();
      if (index >= 0) {
        out_.move(index, element);
      }
      if (base != kRsp) {
        out_.move(base, data_ + kMiddle + 32UL * below(8) - displacement - element * operand.mem.scale);
      }
    }
    return true;
  }

  void instruction() {
    while (true) {
      const Bytes bytes = random_instruction();
      if (const Decoded decoded(bytes); is_usable(decoded) && point_at_data(decoded)) {
        return append(std::span(bytes).first(decoded.length));
      }
    }
  }

  std::mt19937_64 random_;
  std::uint64_t code_;
  std::uint64_t data_;
  Assembler out_;
  Assembler candidate_;
};

}  // namespace cheri_jni::translator
