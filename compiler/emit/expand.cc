#include "compiler/emit/emit.h"
#include "compiler/emit/thread_block.h"
#include "compiler/ir/editing.h"
#include "compiler/ir/primitives.h"

namespace cheri_jni::compiler {
namespace {

// Any 64 bits select some slot of one of the two tables, all of which can be read.
Value* locate_slot(Value* sandbox_pointer, Instruction* point) {
  ThreadBuilder builder(point);
  Value* pointer = builder.CreatePtrToInt(sandbox_pointer, builder.getInt64Ty());
  // The shift sets the flag that chooses the table.
  Value* shifted = builder.CreateAShr(pointer, abi::kPointers.slot_shift - Log2_64(sizeof(abi::Slot)));
  Value* is_threads = builder.CreateIsNeg(shifted);
  Value* threads = builder.constant_field(builder.address_type(), offsetof(abi::ThreadBlock, thread_table));
  Value* instances = builder.constant_field(builder.address_type(), offsetof(abi::ThreadBlock, instance_table));
  Value* table = builder.CreateSelect(is_threads, threads, instances);
  if (auto* choice = dyn_cast<SelectInst>(table)) {
    choice->setMetadata(LLVMContext::MD_unpredictable, MDBuilder(builder.getContext()).createUnpredictable());
  }
  Value* mask = builder.constant_field(builder.getInt64Ty(), offsetof(abi::ThreadBlock, slot_offset_mask));
  return builder.CreatePtrAdd(table, builder.CreateAnd(shifted, mask));
}

void read_slot(CallInst& decode, Value* slot) {
  ThreadBuilder builder(&decode);
  const auto read = [&](unsigned field) -> Value* {
    if (field == kStartField) {
      return builder.CreateLoad(builder.getInt64Ty(), builder.offset(slot, offsetof(abi::Slot, start)));
    }
    if (field == kBaseField) {
      return builder.CreateLoad(builder.address_type(), builder.offset(slot, offsetof(abi::Slot, base)),
                                /*isVolatile=*/true);
    }
    Value* address =
        builder.offset(slot, offsetof(abi::Slot, length) + (field - kFirstLengthField) * sizeof(std::uint32_t));
    return builder.CreateZExt(builder.CreateLoad(builder.getInt32Ty(), address, /*isVolatile=*/true),
                              builder.getInt64Ty());
  };
  // Lengths come before the base, and volatile keeps them so: a slot that another thread is filling then shows either
  // no length or its new base.
  std::multimap<unsigned, ExtractValueInst*, std::greater<>> fields;
  for (User* user : decode.users()) {
    fields.emplace(cast<ExtractValueInst>(user)->getIndices()[0], cast<ExtractValueInst>(user));
  }
  static_assert(kFirstLengthField > kBaseField);
  for (const auto& [field, use] : fields) {
    replace(use, read(field));
  }
  decode.eraseFromParent();
}

// The tables stay put during a call. So a pointer's slot is found once, however often it has to be read again.
void expand_decodes(Function& function) {
  DominatorTree dominators(function);
  const LoopInfo loops(dominators);
  DenseMap<Value*, SmallVector<Value*, 1>> found;
  for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&function)) {
    SmallVector<CallInst*> decodes;
    for (Instruction& instruction : *block) {
      if (isa<CallInst>(instruction) && primitive_of(&instruction) == Primitive::kDecode) {
        decodes.push_back(cast<CallInst>(&instruction));
      }
    }
    for (CallInst* decode : decodes) {
      Value* pointer = decode->getArgOperand(0);
      SmallVector<Value*, 1>& slots = found[pointer];
      const auto* slot = find_if(slots, [&](Value* earlier) { return dominators.dominates(earlier, decode); });
      if (slot == slots.end()) {
        Instruction* point = decode;
        for (const Loop* loop = loops.getLoopFor(block);
             loop != nullptr && loop->getLoopPreheader() != nullptr && loop->isLoopInvariant(pointer);
             loop = loop->getParentLoop()) {
          point = loop->getLoopPreheader()->getTerminator();
        }
        slot = &slots.emplace_back(locate_slot(pointer, point));
      }
      read_slot(*decode, *slot);
    }
  }
}

// The image has no relocations, so a table holds each function's distance from the table.
GlobalVariable* relative_table(GlobalVariable& table) {
  Type* word = Type::getInt64Ty(table.getContext());
  Type* element = Type::getInt32Ty(table.getContext());
  auto* type = ArrayType::get(element, table.getInitializer()->getNumOperands());
  auto* relative =
      new GlobalVariable(*table.getParent(), type, true, GlobalValue::PrivateLinkage, nullptr, "distances");
  relative->setInitializer(ConstantArray::get(
      type, to_vector(map_range(table.getInitializer()->operand_values(), [&](Value* function) {
        return ConstantExpr::getTrunc(ConstantExpr::getSub(ConstantExpr::getPtrToInt(cast<Function>(function), word),
                                                           ConstantExpr::getPtrToInt(relative, word)),
                                      element);
      }))));
  return relative;
}

class Expander {
 public:
  void expand(CallInst& site) {
    ThreadBuilder builder(&site);
    if (const auto* copy = dyn_cast<MemTransferInst>(&site); copy != nullptr && !isa<MemCpyInlineInst>(copy)) {
      builder.copy_bytes(site.getArgOperand(0), site.getArgOperand(1), copy->getLength(), isa<MemMoveInst>(copy));
      site.eraseFromParent();
    } else if (const auto* fill = dyn_cast<MemSetInst>(&site); fill != nullptr && !isa<MemSetInlineInst>(fill)) {
      builder.fill_bytes(site.getArgOperand(0), fill->getValue(), fill->getLength());
      site.eraseFromParent();

    } else if (const std::optional<Value*> value = expansion(builder, site)) {
      replace(&site, *value);
    }
  }

 private:
  std::optional<Value*> expansion(ThreadBuilder& builder, CallInst& site) {
    using abi::ThreadBlock;
    const SmallVector<Value*> arguments(site.args());
    const auto scratch_word = [&] {
      return offsetof(ThreadBlock, scratch) + cast<ConstantInt>(arguments[0])->getZExtValue() * sizeof(std::uint64_t);
    };
    switch (primitive_of(&site)) {
      case Primitive::kHostCall:
        return builder.call_field(offsetof(ThreadBlock, host_call), site.getType(), arguments);
      case Primitive::kTrap: {
        CallInst* report = builder.call_field(offsetof(ThreadBlock, trap), site.getType(), arguments);
        report->setAttributes(site.getCalledFunction()->getAttributes());
        return report;
      }
      case Primitive::kCompareBytes:
        return builder.call_field(offsetof(ThreadBlock, compare_memory), site.getType(), arguments);
      case Primitive::kFindByte: {
        Value* found = builder.call_field(offsetof(ThreadBlock, find_byte), site.getType(), arguments);
        Value* index = builder.CreateSub(found, builder.CreatePtrToInt(arguments[0], site.getType()));
        return builder.CreateSelect(builder.CreateIsNull(found), arguments[2], index);
      }
      case Primitive::kFunctionAt: {
        GlobalVariable*& table = tables_[cast<GlobalVariable>(arguments[0])];
        if (table == nullptr) {
          table = relative_table(*cast<GlobalVariable>(arguments[0]));
        }
        Type* element = builder.getInt32Ty();
        return builder.CreatePtrAdd(table,
                                    builder.CreateLoad(element, builder.CreateGEP(element, table, arguments[1])));
      }
      case Primitive::kReadScratch:
        return builder.read_field(scratch_word());
      case Primitive::kWriteScratch:
        builder.write_field(scratch_word(), arguments[1]);
        return nullptr;
      case Primitive::kFreshNumber: {
        Value* number =
            builder.CreateAdd(builder.read_field(offsetof(ThreadBlock, local_generation)), builder.getInt64(1));
        builder.write_field(offsetof(ThreadBlock, local_generation), number);
        return number;
      }
      default:
        return std::nullopt;
    }
  }

  DenseMap<GlobalVariable*, GlobalVariable*> tables_;
};

}  // namespace

void expand_primitives(Module& module) {
  Expander expander;
  for (Function* function : definitions(module)) {
    expand_decodes(*function);
    for (CallInst* site : all_of_kind<CallInst>(*function)) {
      expander.expand(*site);
    }
  }
}

}  // namespace cheri_jni::compiler
