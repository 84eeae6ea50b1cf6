#include "compiler/arrays/points_to.h"

#include <limits>

#include "compiler/ir/editing.h"
#include "compiler/ir/primitives.h"
#include "libcheri-jni/abi/operations.h"

namespace cheri_jni::compiler {
namespace {

constexpr const Value* kOutside = nullptr;
constexpr std::int64_t kNoEnd = std::numeric_limits<std::int64_t>::max();

// Callees beyond this are treated as unknown code.
constexpr std::size_t kMostInstructions = 60'000;

// The work can grow with the cube of the number of instructions. An image decoder needs a thirtieth of this.
constexpr std::size_t kMostSteps = 5'000'000;

bool can_hold_pointer(const Type* type) {
  return type->isPtrOrPtrVectorTy() || type->isAggregateType() ||
         (type->isIntOrIntVectorTy() && type->getScalarSizeInBits() >= 64);
}

std::optional<std::uint64_t> constant_size(const Value* size) {
  const auto* constant = dyn_cast<ConstantInt>(size);
  return constant != nullptr ? std::optional(constant->getZExtValue()) : std::nullopt;
}

std::uint64_t size_of(const Instruction& access, Type* type) { return access.getDataLayout().getTypeStoreSize(type); }

std::pair<std::int64_t, std::int64_t> range_at(std::int64_t least, bool is_exact, std::optional<std::uint64_t> size) {
  return {least, is_exact && size && isUInt<32>(*size) ? least + static_cast<std::int64_t>(*size) : kNoEnd};
}

}  // namespace

PointsTo::PointsTo(Function& root, KnownCalls known_calls) : root_(root), known_calls_(std::move(known_calls)) {
  for (const Argument& argument : root.args()) {
    add(&argument, {{kOutside, {}}});
  }
  functions_.insert(&root);
  do {
    has_changed_ = false;
    // Both lists grow meanwhile.
    for (std::size_t index = 0; index < functions_.size(); ++index) {
      for (Instruction& instruction : instructions(*functions_[index])) {
        visit(instruction);
        if (is_too_costly()) {
          return;
        }
      }
    }
    escape(results_.lookup(&root));
    for (std::size_t index = 0; index < escaped_.size(); ++index) {
      for (const auto& [range, targets] : contents_[escaped_[index]]) {
        escape(targets);
      }
    }
    if (!has_changed_) {
      resolve_unexplained_numbers();
    }
  } while (has_changed_ && !have_all_new_objects_escaped());
}

// A pointer that is made from data has come from Java, which may keep one in a byte[] or in two ints.
void PointsTo::resolve_unexplained_numbers() {
  for (Function* function : functions_) {
    for (const IntToPtrInst* pointer : all_of_kind<IntToPtrInst>(*function)) {
      if (!values_.contains(pointer)) {
        add(pointer, {{kOutside, {}}});
      }
    }
  }
}

bool PointsTo::is_too_costly() const { return steps_ > kMostSteps; }

// Nothing else is then worth knowing.
bool PointsTo::have_all_new_objects_escaped() const {
  return all_of(known_calls_, [&](const auto& call) { return !call.second.gives_new_object || escapes(call.first); });
}

bool PointsTo::may_point_to(const Value* pointer, const Value* object) const {
  const auto found = values_.find(pointer);
  return found != values_.end() && found->second.contains(object);
}

PointsTo::Targets PointsTo::targets_of(const Value* value) const {
  if (isa<Function>(value)) {
    return {{value, {}}};
  }
  if (isa<GlobalValue, ConstantExpr>(value)) {
    return {{kOutside, {}}};
  }
  if (const auto* aggregate = dyn_cast<ConstantAggregate>(value)) {
    Targets all;
    for (const Value* element : aggregate->operand_values()) {
      const Targets targets = targets_of(element);
      all.insert(targets.begin(), targets.end());
    }
    return all;
  }
  Targets targets = values_.lookup(value);
  steps_ += 1 + targets.size();
  return targets;
}

// An index into an array type stays within that array. One that is added to a pointer may go back.
PointsTo::Targets PointsTo::targets_of_element(const GetElementPtrInst& element) const {
  const DataLayout& layout = element.getDataLayout();
  MapVector<Value*, APInt> variables;
  APInt constant(64, 0);
  const bool is_understood = element.collectOffset(layout, 64, variables, constant) && constant.isSignedIntN(32);
  const bool may_go_back = !is_understood || (element.hasIndices() && !isa<Constant>(element.getOperand(1)) &&
                                              !isKnownNonNegative(element.getOperand(1), layout));
  Targets targets = targets_of(element.getPointerOperand());
  for (auto& [object, offset] : targets) {
    offset = may_go_back ? Offset{}
                         : Offset{std::max<std::int64_t>(offset.least + constant.getSExtValue(), 0),
                                  offset.is_exact && variables.empty() && offset.least + constant.getSExtValue() >= 0};
  }
  return targets;
}

PointsTo::Targets PointsTo::load(const Value* pointer, std::optional<std::uint64_t> size) const {
  Targets loaded;
  for (const auto& [object, offset] : targets_of(pointer)) {
    if (object == kOutside || escapes(object)) {
      loaded[kOutside] = {};
    }
    const auto found = contents_.find(object);
    if (found == contents_.end()) {
      continue;
    }
    const auto [begin, end] = range_at(offset.least, offset.is_exact, size);
    steps_ += found->second.size();
    for (const auto& [range, targets] : found->second) {
      if (range.first < end && begin < range.second) {
        join(loaded, targets);
      }
    }
  }
  return loaded;
}

void PointsTo::store(const Value* pointer, std::optional<std::uint64_t> size, const Targets& value) {
  if (value.empty()) {
    return;
  }
  for (const auto& [object, offset] : targets_of(pointer)) {
    if (object == kOutside) {
      escape(value);
    } else {
      has_changed_ |= join(contents_[object][range_at(offset.least, offset.is_exact, size)], value);
    }
  }
}

// An offset falls to zero at the second try, so that a loop which counts down does not take a round for each step.
bool PointsTo::join(Targets& to, const Targets& more) const {
  steps_ += more.size();
  bool has_grown = false;
  for (const auto& [object, offset] : more) {
    const auto [place, is_new] = to.try_emplace(object, offset);
    Offset& known = place->second;
    if (is_new) {
      has_grown = true;
    } else if (known.is_exact && (!offset.is_exact || offset.least != known.least)) {
      known = {std::min(known.least, offset.least), false};
      has_grown = true;
    } else if (offset.least < known.least) {
      known = {};
      has_grown = true;
    }
  }
  return has_grown;
}

void PointsTo::add(const Value* value, const Targets& more) {
  if (!more.empty() && can_hold_pointer(value->getType())) {
    has_changed_ |= join(values_[value], more);
  }
}

void PointsTo::escape(const Targets& targets) {
  steps_ += targets.size();
  for (const auto& [object, offset] : targets) {
    has_changed_ |= escaped_.insert(object);
  }
}

void PointsTo::combine_operands(Instruction& instruction, bool keeps_offsets) {
  if (!can_hold_pointer(instruction.getType())) {
    return;
  }
  for (const Value* operand : instruction.operand_values()) {
    if (const auto* site = dyn_cast<CallInst>(&instruction); site != nullptr && operand == site->getCalledOperand()) {
      continue;
    }
    Targets targets = targets_of(operand);
    for (auto& [object, offset] : targets) {
      offset = keeps_offsets ? offset : Offset{};
    }
    add(&instruction, targets);
  }
}

void PointsTo::visit_unknown(Instruction& instruction) {
  for (const Value* operand : instruction.operand_values()) {
    escape(targets_of(operand));
  }
  add(&instruction, {{kOutside, {}}});
}

void PointsTo::visit(Instruction& instruction) {
  if (isa<AllocaInst>(instruction)) {
    add(&instruction, {{&instruction, {0, true}}});
  } else if (auto* element = dyn_cast<GetElementPtrInst>(&instruction)) {
    if (isa<ConstantPointerNull>(element->getPointerOperand())) {
      combine_operands(instruction, false);
    } else {
      add(element, targets_of_element(*element));
    }
  } else if (auto* reading = dyn_cast<LoadInst>(&instruction)) {
    if (can_hold_pointer(reading->getType())) {
      add(reading, load(reading->getPointerOperand(), size_of(*reading, reading->getType())));
    }
  } else if (auto* assignment = dyn_cast<StoreInst>(&instruction)) {
    visit_store(*assignment);
  } else if (auto* site = dyn_cast<CallInst>(&instruction)) {
    visit_call(*site);
  } else if (auto* end = dyn_cast<ReturnInst>(&instruction); end != nullptr && end->getReturnValue() != nullptr) {
    has_changed_ |= join(results_[end->getFunction()], targets_of(end->getReturnValue()));
  } else if (instruction.mayReadOrWriteMemory() ||
             match(&instruction, m_Shr(m_PtrToInt(m_Value()), m_SpecificInt(32)))) {
    // The shift splits a pointer into two ints.
    visit_unknown(instruction);
  } else if (!match(&instruction, m_Sub(m_PtrToInt(m_Value()), m_PtrToInt(m_Value())))) {
    combine_operands(instruction, !isa<BinaryOperator>(instruction));
  }
}

// C may copy a pointer a byte at a time. But what walks over a new object of a known call is reading data.
void PointsTo::visit_store(StoreInst& assignment) {
  const Value* value = assignment.getValueOperand();
  const std::uint64_t size = size_of(assignment, value->getType());
  if (can_hold_pointer(value->getType())) {
    store(assignment.getPointerOperand(), size, targets_of(value));
    return;
  }
  const auto* source = dyn_cast<LoadInst>(value);
  const auto is_data = [&](const auto& target) {
    return known_calls_.lookup(dyn_cast_or_null<CallInst>(target.first)).gives_new_object;
  };
  if (source != nullptr && (size == 1 || size >= 8) && none_of(targets_of(source->getPointerOperand()), is_data)) {
    store(assignment.getPointerOperand(), size, load(source->getPointerOperand(), size));
  }
}

void PointsTo::visit_known(CallInst& site, const KnownCall& known) {
  add(&site, {{known.gives_new_object ? &site : kOutside, {}}});
  if (known.filled != nullptr) {
    store(known.filled, std::nullopt, {{kOutside, {}}});
  }
  if (known.published != nullptr) {
    escape(load(known.published, std::nullopt));
  }
}

void PointsTo::visit_primitive(CallInst& site) {
  std::uint64_t operation = 0;
  switch (primitive_of(&site)) {
    case Primitive::kCompareUnchecked:
    case Primitive::kFindUnchecked:
    case Primitive::kReadable:
    case Primitive::kTrap:
      return;
    case Primitive::kConceal:
      add(&site, targets_of(site.getArgOperand(0)));
      return;
    case Primitive::kHostCall:
      match(site.getArgOperand(0), m_ConstantInt(operation));
      break;
    default:
      break;
  }
  if (operation == CHERI_JNI_REALLOCATE) {
    add(&site, targets_of(site.getArgOperand(1)));
    store(&site, std::nullopt, load(site.getArgOperand(1), std::nullopt));
  }
  if (operation == CHERI_JNI_ALLOCATE || operation == CHERI_JNI_ALLOCATE_ZEROED || operation == CHERI_JNI_REALLOCATE) {
    add(&site, {{&site, {0, true}}});
  } else if (operation != CHERI_JNI_FREE) {
    visit_unknown(site);
  }
}

bool PointsTo::can_analyse(Function& function) {
  if (&function == &root_ || function.isDeclaration() || function.isVarArg()) {
    return false;
  }
  if (!functions_.contains(&function) && instructions_ < kMostInstructions) {
    instructions_ += function.getInstructionCount();
    has_changed_ |= functions_.insert(&function);
  }
  return functions_.contains(&function);
}

void PointsTo::visit_call(CallInst& site) {
  if (const auto known = known_calls_.find(&site); known != known_calls_.end()) {
    visit_known(site, known->second);
  } else if (auto* transfer = dyn_cast<MemTransferInst>(&site)) {
    const std::optional<std::uint64_t> size = constant_size(transfer->getLength());
    store(transfer->getRawDest(), size, load(transfer->getRawSource(), size));
  } else if (primitive_of(&site) != Primitive::kNone) {
    visit_primitive(site);
  } else if (auto* intrinsic = dyn_cast<IntrinsicInst>(&site)) {
    if (intrinsic->doesNotAccessMemory()) {
      combine_operands(site, false);
    } else if (!isa<MemSetInst>(intrinsic) && !intrinsic->isAssumeLikeIntrinsic()) {
      visit_unknown(site);
    }
  } else {
    Callees& callees = callees_[&site];
    callees.has_others |= site.isInlineAsm();
    for (const auto& [object, offset] : targets_of(site.getCalledOperand())) {
      auto* callee = const_cast<Function*>(dyn_cast_or_null<Function>(object));
      if (callee != nullptr && can_analyse(*callee)) {
        callees.analysed.insert(callee);
        for (const auto& [parameter, argument] : zip(callee->args(), site.args())) {
          add(&parameter, targets_of(argument));
        }
        add(&site, results_.lookup(callee));
      } else {
        callees.has_others |= callee != nullptr || object == kOutside;
      }
    }
    if (callees.has_others) {
      visit_unknown(site);
    }
  }
}

}  // namespace cheri_jni::compiler
