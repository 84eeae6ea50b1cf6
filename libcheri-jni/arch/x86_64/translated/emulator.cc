#include "libcheri-jni/arch/x86_64/translated/emulator.h"

#include <csignal>
#include <cstring>

#include "libcheri-jni/arch/x86_64/translated/decoded.h"
#include "libcheri-jni/arch/x86_64/translated/features.h"
#include "libcheri-jni/arch/x86_64/translated/instruction.h"

namespace cheri_jni::translator {
namespace {

// Thrown by an instruction's steps.
struct Failure {
  Fault fault;
};

constexpr std::uint64_t kIdFlag = 1 << 21;
constexpr std::uint64_t kTrapAndAlignmentFlags = 1 << 8 | 1 << 18;

Failure protection_fault() { return {{SIGSEGV, SI_KERNEL, 0, false, {}}}; }

std::uint64_t sum_of(const Run& run, const Decoded& decoded, const ZydisDecodedOperandMem& memory,
                     std::int64_t element = 0) {
  const auto value_of = [&](ZydisRegister name) -> std::uint64_t {
    if (const int number = general_number(name); number >= 0) {
      return run.registers.general[number];
    }
    return ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_IP ? run.registers.rip + decoded.length : 0;
  };
  std::uint64_t sum = value_of(memory.base) + (value_of(memory.index) + element) * memory.scale + memory.disp.value;
  sum &= decoded.address_width == 32 ? UINT32_MAX : UINT64_MAX;
  sum += memory.segment == ZYDIS_REGISTER_FS ? run.thread_state->fs_base : 0;
  return sum + (memory.segment == ZYDIS_REGISTER_GS ? run.thread_state->gs_base : 0);
}

// Copies the parts of an image. Those that `from` lacks are set to their initial state.
void copy_parts(XsaveImage& to, const XsaveImage& from, std::uint64_t parts) {
  const XsaveImage initial;
  const auto source = [&](std::uint64_t part) -> const XsaveImage& {
    return (from.parts & part) != 0 ? from : initial;
  };
  if ((parts & kX87Part) != 0) {
    std::memcpy(static_cast<void*>(&to.legacy), &source(kX87Part).legacy, offsetof(FxsaveImage, mxcsr));
    to.legacy.x87 = source(kX87Part).legacy.x87;
  }
  if ((parts & (kSsePart | kAvxPart)) != 0) {
    to.legacy.mxcsr = from.legacy.mxcsr;
    to.legacy.mxcsr_mask = initial.legacy.mxcsr_mask;
  }
  if ((parts & kSsePart) != 0) {
    to.legacy.low = source(kSsePart).legacy.low;
  }
  if ((parts & kAvxPart) != 0) {
    to.high = source(kAvxPart).high;
  }
  to.parts |= parts;
}

class Emulator {
 public:
  Emulator(Run& run, const GuestMemory& memory)
      : run_(run),
        registers_(run.registers),
        memory_(memory),
        code_(memory.read_some(registers_.rip, bytes_)),
        decoded_(code_) {}

  void step() {
    if (!decoded_.is_valid()) {
      refuse();
    }
    switch (decoded_.mnemonic) {
      case ZYDIS_MNEMONIC_CPUID: {
        const auto words = guest_cpuid(registers_[kRax], registers_[kRcx]);
        std::tie(registers_[kRax], registers_[kRbx], registers_[kRcx], registers_[kRdx]) = std::tuple_cat(words);
        break;
      }
      case ZYDIS_MNEMONIC_XGETBV:
        require(static_cast<std::uint32_t>(registers_[kRcx]) == 0);
        registers_[kRax] = kAllParts;
        registers_[kRdx] = 0;
        break;
      case ZYDIS_MNEMONIC_PUSHFQ:
        push(registers_.flags | (run_.thread_state->has_id_flag ? kIdFlag : 0));
        break;
      case ZYDIS_MNEMONIC_POPFQ:
        pop_flags();
        break;
      case ZYDIS_MNEMONIC_ENTER:
        enter();
        break;
      case ZYDIS_MNEMONIC_XLAT:
        registers_[kRax] = (registers_[kRax] & ~0xffUL) | load<std::uint8_t>(address() + (registers_[kRax] & 0xff));
        break;
      case ZYDIS_MNEMONIC_RDFSBASE:
      case ZYDIS_MNEMONIC_RDGSBASE:
      case ZYDIS_MNEMONIC_WRFSBASE:
      case ZYDIS_MNEMONIC_WRGSBASE:
        move_segment_base();
        break;
      case ZYDIS_MNEMONIC_FXSAVE:
      case ZYDIS_MNEMONIC_FXSAVE64:
      case ZYDIS_MNEMONIC_FXRSTOR:
      case ZYDIS_MNEMONIC_FXRSTOR64:
        move_vectors(kX87Part | kSsePart, offsetof(FxsaveImage, unused), 16);
        break;
      case ZYDIS_MNEMONIC_XSAVE:
      case ZYDIS_MNEMONIC_XSAVE64:
      case ZYDIS_MNEMONIC_XRSTOR:
      case ZYDIS_MNEMONIC_XRSTOR64:
        move_vectors(registers_[kRax] & kAllParts,
                     (registers_[kRax] & kAvxPart) != 0 ? sizeof(XsaveImage) : offsetof(XsaveImage, high), 64);
        break;
      case ZYDIS_MNEMONIC_FNSTENV:
      case ZYDIS_MNEMONIC_FNSAVE:
        store_x87();
        break;
      case ZYDIS_MNEMONIC_UD2:
        throw Failure{{SIGILL, ILL_ILLOPN, registers_.rip, false, {}}};
      case ZYDIS_MNEMONIC_HLT:
        throw protection_fault();
      case ZYDIS_MNEMONIC_INT3:
        registers_.rip += decoded_.length;
        throw Failure{{SIGTRAP, SI_KERNEL, 0, false, {}}};
      default:
        if (decoded_.meta.category != ZYDIS_CATEGORY_AVX2GATHER) {
          refuse();
        }
        gather();
    }
    registers_.rip += decoded_.length;
  }

 private:
  [[noreturn]] void refuse() const {
    std::array<char, 128> name{};
    ZydisFormatter formatter;
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    const bool has_name = decoded_.is_valid() &&
                          ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &decoded_, decoded_.operands.data(),
                                                                       decoded_.operand_count_visible, name.data(),
                                                                       name.size(), registers_.rip, nullptr));
    std::string refused = has_name ? name.data() : "bytes";
    for (const std::uint8_t byte : code_.first(has_name ? 0 : std::min<std::size_t>(code_.size(), 6))) {
      refused += text(' ', hexadecimal(byte));
    }
    throw Failure{{SIGILL, ILL_ILLOPN, registers_.rip, false, refused}};
  }

  static void require(bool condition) {
    if (!condition) {
      throw protection_fault();
    }
  }

  void read(std::uint64_t address, void* to, std::size_t size, bool is_for_writing = false) const {
    if (!memory_.read(address, to, size)) {
      throw Failure{{SIGSEGV, SEGV_MAPERR, address, is_for_writing, {}}};
    }
  }

  void write(std::uint64_t address, const void* from, std::size_t size) const {
    if (!memory_.write(address, from, size)) {
      throw Failure{{SIGSEGV, SEGV_MAPERR, address, true, {}}};
    }
  }

  template <typename T>
  [[nodiscard]] T load(std::uint64_t address) const {
    T value;
    read(address, &value, sizeof value);
    return value;
  }

  void push(std::uint64_t value) {
    write(registers_[kRsp] - 8, &value, 8);
    registers_[kRsp] -= 8;
  }

  // Of the first operand.
  [[nodiscard]] std::uint64_t address() const { return sum_of(run_, decoded_, decoded_.operands[0].mem); }

  void pop_flags() {
    const auto flags = load<std::uint64_t>(registers_[kRsp]);
    if ((flags & kTrapAndAlignmentFlags) != 0) {
      refuse();
    }
    registers_.flags = flags;
    registers_[kRsp] += 8;
    run_.thread_state->has_id_flag = (flags & kIdFlag) != 0;
  }

  void enter() {
    if (decoded_.operand_width != 64 || decoded_.operands[1].imm.value.u != 0) {
      refuse();
    }
    push(registers_[kRbp]);
    registers_[kRbp] = registers_[kRsp];
    registers_[kRsp] -= decoded_.operands[0].imm.value.u;
  }

  void move_segment_base() {
    const ZydisMnemonic mnemonic = decoded_.mnemonic;
    const bool is_fs = mnemonic == ZYDIS_MNEMONIC_RDFSBASE || mnemonic == ZYDIS_MNEMONIC_WRFSBASE;
    const bool is_read = mnemonic == ZYDIS_MNEMONIC_RDFSBASE || mnemonic == ZYDIS_MNEMONIC_RDGSBASE;
    std::uint64_t& base = is_fs ? run_.thread_state->fs_base : run_.thread_state->gs_base;
    std::uint64_t& other = registers_.general.at(general_number(decoded_.operands[0].reg.value));
    (is_read ? other : base) = (is_read ? base : other) & (decoded_.operand_width == 64 ? UINT64_MAX : UINT32_MAX);
  }

  void move_vectors(std::uint64_t parts, std::size_t size, std::uint64_t alignment) {
    const bool is_save = (decoded_.operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
    require(address() % alignment == 0);
    XsaveImage in_memory;
    XsaveImage in_registers;
    read(address(), &in_memory, size, is_save);
    run_.save_vectors(in_registers);
    if (is_save) {
      copy_parts(in_memory, in_registers, parts);
      write(address(), &in_memory, size);
    } else {
      copy_parts(in_registers, in_memory, parts);
      run_.load_vectors(in_registers);
    }
  }

  // The processor does the work, on the guest's state without the address of its last instruction.
  void store_x87() {
    constexpr std::size_t kEnvironmentSize = 28;
    constexpr std::size_t kLastInstruction = 12;
    if (decoded_.has(ZYDIS_ATTRIB_HAS_OPERANDSIZE)) {
      refuse();
    }
    XsaveImage guest;
    FxsaveImage host;
    std::array<std::uint8_t, 108> stored{};
    run_.save_vectors(guest);
    asm volatile("fxsave64 %0; fxrstor64 %2; fnsave %1; fxrstor64 %0" : "+m"(host), "=m"(stored) : "m"(guest.legacy));
    std::fill(&stored[kLastInstruction], &stored[kEnvironmentSize - 2], 0);
    const bool is_whole = decoded_.mnemonic == ZYDIS_MNEMONIC_FNSAVE;
    write(address(), stored.data(), is_whole ? stored.size() : kEnvironmentSize);
    if (is_whole) {
      guest.parts &= ~kX87Part;
    }
    guest.legacy.control |= 0x3f;   // Both mask all exceptions,
    guest.legacy.status &= 0x7f7f;  // so that none is pending.
    run_.load_vectors(guest);
  }

  void gather() {
    const auto half = [&](ZydisRegister name, std::size_t byte) {
      VectorHalves& halves = byte < 16 ? run_.vectors.low : run_.vectors.high;
      return reinterpret_cast<std::uint8_t*>(&halves.at(ZydisRegisterGetId(name))) + byte % 16;
    };
    const ZydisRegister result = decoded_.operands[0].reg.value;
    const ZydisDecodedOperandMem& memory = decoded_.operands[1].mem;
    const ZydisRegister mask = decoded_.operands[2].reg.value;
    const std::size_t size = decoded_.raw.vex.W != 0 ? 8 : 4;
    const std::size_t index_size = (decoded_.opcode & 1) != 0 ? 8 : 4;
    const std::size_t count = (decoded_.raw.vex.L != 0 ? 32 : 16) / std::max(size, index_size);
    for (std::size_t element = 0; element < count; ++element) {
      std::int64_t index = 0;
      std::memcpy(&index, half(memory.index, element * index_size), index_size);
      if ((half(mask, element * size)[size - 1] & 0x80) != 0) {
        read(sum_of(run_, decoded_, memory, index_size == 8 ? index : static_cast<std::int32_t>(index)),
             half(result, element * size), size);
      }
      std::memset(half(mask, element * size), 0, size);
    }
    for (std::size_t byte = count * size; byte < 32; ++byte) {
      *half(result, byte) = 0;
      *half(mask, byte) = 0;
    }
  }

  Run& run_;
  Registers& registers_;
  GuestMemory memory_;
  std::array<std::uint8_t, kLongestInstruction> bytes_;
  std::span<const std::uint8_t> code_;
  Decoded decoded_;
};

}  // namespace

void Run::save_vectors(XsaveImage& image) const {
  image = {.legacy = thread_state->floating, .high = vectors.high};
  image.legacy.last_opcode = 0;
  image.legacy.last_instruction = 0;
  image.legacy.last_operand = 0;
  image.legacy.low = vectors.low;
}

void Run::load_vectors(const XsaveImage& image) {
  XsaveImage whole;
  copy_parts(whole, image, kAllParts);
  whole.legacy.mxcsr &= whole.legacy.mxcsr_mask;  // Any other bit would fault in the gates.
  thread_state->floating = whole.legacy;
  vectors = {whole.legacy.low, whole.high};
}

std::optional<Fault> emulate(Run& run, const GuestMemory& memory) {
  try {
    Emulator(run, memory).step();
    return std::nullopt;
  } catch (const Failure& failure) {
    return failure.fault;
  }
}

std::uint64_t address_meant(const Run& run, const GuestMemory& memory, std::uint64_t masked) {
  constexpr std::uint64_t kBefore = 8;  // A push writes below its operand.
  constexpr std::uint64_t kLargestOperand = 128;
  std::array<std::uint8_t, kLongestInstruction> bytes;
  const Decoded decoded(memory.read_some(run.registers.rip, bytes));
  std::uint64_t start = run.registers[kRsp];
  const auto distance = [&] { return (masked - start + kBefore) & memory.mask; };
  for (std::size_t index = 0; decoded.is_valid() && index < decoded.operand_count && distance() >= kLargestOperand;
       ++index) {
    if (decoded.operands[index].type == ZYDIS_OPERAND_TYPE_MEMORY) {
      start = sum_of(run, decoded, decoded.operands[index].mem);
    }
  }
  // The nearest address with those low bits, since a gather or a bit test may be far from its operand.
  return start - kBefore + distance() - (distance() > memory.mask / 2 ? memory.mask + 1 : 0);
}

}  // namespace cheri_jni::translator
