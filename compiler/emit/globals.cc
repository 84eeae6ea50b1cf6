#include <llvm/Analysis/ConstantFolding.h>

#include "compiler/emit/emit.h"
#include "compiler/emit/thread_block.h"
#include "compiler/ir/editing.h"
#include "compiler/ir/primitives.h"

namespace cheri_jni::compiler {
namespace {

constexpr std::uint64_t kSectionAlignment = 64;
constexpr std::uint64_t kLargestSection = std::uint64_t{1} << 31;
constexpr std::uint32_t kMostGlobalSlots = abi::kFewestSlots / 2;

bool is_blank(const Constant* constant) { return constant->isNullValue() || isa<UndefValue>(constant); }

// Writes into `bytes`, which it extends with zeros as needed. By now, pointers are plain numbers.
void write_constant(Constant* constant, std::string& bytes, std::uint64_t offset, const GlobalVariable& owner) {
  const DataLayout& layout = owner.getDataLayout();
  const auto put = [&](StringRef data) {
    bytes.resize(std::max<std::size_t>(bytes.size(), offset + data.size()));
    bytes.replace(offset, data.size(), data);
  };
  if (is_blank(constant)) {
    return;
  }
  // Unlike an array's elements, a vector's have no padding between them.
  Type* type = constant->getType();
  if (type->isVectorTy() &&
      layout.getTypeSizeInBits(type->getScalarType()) != layout.getTypeAllocSizeInBits(type->getScalarType())) {
    constant = ConstantExpr::getBitCast(constant, IntegerType::get(type->getContext(), layout.getTypeSizeInBits(type)));
  }
  if (const auto* data = dyn_cast<ConstantDataSequential>(constant)) {
    put(data->getRawDataValues());
  } else if (isa<ConstantAggregate>(constant)) {
    auto* structure = dyn_cast<StructType>(constant->getType());
    for (const Use& part : constant->operands()) {
      const std::uint64_t distance = structure != nullptr
                                         ? layout.getStructLayout(structure)->getElementOffset(part.getOperandNo())
                                         : layout.getTypeAllocSize(part->getType()) * part.getOperandNo();
      write_constant(cast<Constant>(part), bytes, offset + distance, owner);
    }
  } else {
    if (constant->getType()->isPointerTy()) {
      constant = ConstantExpr::getPtrToInt(constant, layout.getIntPtrType(constant->getType()));
    }
    constant = ConstantFoldConstant(constant, layout);
    if (!isa<ConstantInt, ConstantFP>(constant)) {
      refuse(place_of(owner), "the initial value of \"" + owner.getName() + "\"");
    }
    const APInt bits = isa<ConstantFP>(constant) ? cast<ConstantFP>(constant)->getValue().bitcastToAPInt()
                                                 : cast<ConstantInt>(constant)->getValue();
    put({reinterpret_cast<const char*>(bits.getRawData()), divideCeil(bits.getBitWidth(), 8)});
  }
}

// Each instance pays for a slot, so a variable gets one only if something needs its pointer.
bool needs_pointer(const GlobalVariable& global) {
  global.removeDeadConstantUsers();
  return any_of(global.users(), [](const User* user) { return primitive_of(user) != Primitive::kGlobal; });
}

// How a fault names it.
StringRef source_name(const GlobalVariable& global) {
  return global.getName().starts_with(".str") ? "string literal" : global.getName();
}

}  // namespace

void lay_out_globals(Program& program, std::vector<GlobalVariable*> globals, Image& image) {
  Module& module = *program.module;
  const DataLayout& layout = module.getDataLayout();
  // The file leaves out the zeros at the end of the data.
  partition(globals, [](GlobalVariable* global) { return !is_blank(global->getInitializer()); });

  std::uint64_t data_size = 0;
  std::uint64_t constants_size = 0;
  std::uint32_t slots = 0;
  DenseMap<const Value*, std::uint64_t> offsets;
  std::vector<std::pair<CallInst*, GlobalVariable*>> address_uses;
  for (GlobalVariable* global : globals) {
    std::uint64_t& end = global->isConstant() ? constants_size : data_size;
    const std::uint64_t size = layout.getTypeAllocSize(global->getValueType());
    const std::uint64_t offset = alignTo(end, std::min(layout.getPreferredAlign(global).value(), kSectionAlignment));
    offsets[global] = offset;
    end = SaturatingAdd(offset, size);
    if (end >= kLargestSection || slots == kMostGlobalSlots) {
      refuse(place_of(*global), "2 GiB or more of variables, or pointers to more than 262,144 of them");
    }
    for (User* user : global->users()) {
      if (primitive_of(user) == Primitive::kGlobal) {
        address_uses.emplace_back(cast<CallInst>(user), global);
      }
    }
    const bool is_exported = is_contained(program.exports, global->getName());
    if (is_exported || needs_pointer(*global)) {
      image.append(abi::SectionKind::kGlobals,
                   abi::Global{.name = image.intern(source_name(*global)),
                               .flags = (global->isConstant() ? 0 : abi::Global::kWritable) |
                                        (is_exported ? abi::Global::kExported : 0),
                               .offset = static_cast<std::uint32_t>(offset),
                               .size = static_cast<std::uint32_t>(size)});
      Constant* pointer =
          ConstantInt::get(layout.getIntPtrType(global->getType()), abi::kPointers.global_pointer(slots++));
      global->replaceAllUsesWith(ConstantExpr::getIntToPtr(pointer, global->getType()));
    }
  }

  std::string constants(constants_size, '\0');
  for (GlobalVariable* global : globals) {
    write_constant(global->getInitializer(), global->isConstant() ? constants : image.section(abi::SectionKind::kData),
                   offsets[global], *global);
  }
  image.set_data_size(data_size);
  Constant* contents = ConstantDataArray::getString(module.getContext(), constants, /*AddNull=*/true);
  auto* shared = new GlobalVariable(module, contents->getType(), true, GlobalValue::PrivateLinkage, contents,
                                    "constants", nullptr, GlobalValue::NotThreadLocal, kRealAddressSpace);
  shared->setSection(kConstantsSection);
  shared->setAlignment(Align(kSectionAlignment));

  for (const auto& [site, global] : address_uses) {
    ThreadBuilder builder(site);
    Value* section = global->isConstant()
                         ? shared
                         : builder.constant_field(builder.address_type(), offsetof(abi::ThreadBlock, data));
    replace(site, builder.offset(section, offsets[global]));
  }
  for (GlobalVariable* global : globals) {
    global->eraseFromParent();
  }
}

}  // namespace cheri_jni::compiler
