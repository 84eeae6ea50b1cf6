#include "compiler/verifier/facts.h"

#include "compiler/ir/primitives.h"

namespace cheri_jni::compiler {
namespace {

// Constants in facts are kept this small, so that sums of a few of them and a length cannot wrap.
bool is_small(std::int64_t number) { return isInt<34>(number); }

// If `counter` starts at 0 and goes up by 1 only while it differs from a value that the loop does not change, that
// value.
const Value* last_value_of(const Value* counter, const DominatorTree& dominators) {
  const auto* phi = dyn_cast<PHINode>(counter);
  if (phi == nullptr || phi->getNumIncomingValues() != 2) {
    return nullptr;
  }
  const unsigned back = match(phi->getIncomingValue(0), m_Zero()) ? 1 : 0;
  const auto* latch = dyn_cast<BranchInst>(phi->getIncomingBlock(back)->getTerminator());
  const Value* last = nullptr;
  if (!match(phi->getIncomingValue(1 - back), m_Zero()) ||
      !match(phi->getIncomingValue(back), m_Add(m_Specific(phi), m_One())) || latch == nullptr ||
      !latch->isConditional() || latch->getSuccessor(1) == phi->getParent() ||
      !match(latch->getCondition(), m_SpecificICmp(ICmpInst::ICMP_NE, m_Specific(phi), m_Value(last)))) {
    return nullptr;
  }
  const auto* computed = dyn_cast<Instruction>(last);
  return computed == nullptr || dominators.properlyDominates(computed->getParent(), phi->getParent()) ? last : nullptr;
}

}  // namespace

bool Region::has_length(const Value* length) const {
  if (decode == nullptr) {
    const auto* number = dyn_cast<ConstantInt>(length);
    return number != nullptr && number->getZExtValue() <= size;
  }
  const auto* field = dyn_cast<ExtractValueInst>(length);
  return field != nullptr && field->getAggregateOperand() == decode && field->getIndices()[0] >= kFirstLengthField &&
         implies(static_cast<abi::Permission>(field->getIndices()[0] - kFirstLengthField), permission);
}

Facts::Facts(Function& function, const DominatorTree& dominators, LinearForms& forms)
    : dominators_(dominators), forms_(forms) {
  for (const BasicBlock& block : function) {
    const auto* branch = dyn_cast<BranchInst>(block.getTerminator());
    // With one edge in, the only way into the successor is with the condition true.
    if (branch != nullptr && branch->isConditional() && branch->getSuccessor(0)->getSinglePredecessor() == &block) {
      learn(branch->getCondition(), branch->getSuccessor(0));
    }
  }
}

void Facts::learn(const Value* condition, const BasicBlock* from) {
  const Value *left = nullptr, *right = nullptr, *first = nullptr, *second = nullptr;
  const auto differ = [](const Value*& a, const Value*& b) {
    return m_SpecificICmp(ICmpInst::ICMP_NE, m_Value(a), m_Value(b));
  };
  if (match(condition, differ(left, right))) {
    differences_.insert({{left, right}, from});
    return;
  }
  if (match(condition, m_Or(differ(left, right), differ(first, second)))) {
    differences_.insert({{left, right, first, second}, from});
    return;
  }
  ICmpInst::Predicate predicate{};
  if (!match(condition, m_ICmp(predicate, m_Value(left), m_Value(right))) || !left->getType()->isIntegerTy(64)) {
    return;
  }
  const auto record = [&](Kind kind, const Value* word, std::uint64_t amount, const Value* length) {
    if (is_small(static_cast<std::int64_t>(amount))) {
      const Linear& form = forms_.of(word);
      facts_[form.terms].push_back({kind, from, form.constant, static_cast<std::int64_t>(amount), length, left});
    }
  };
  const bool saturates = match(right, m_Intrinsic<Intrinsic::usub_sat>(m_Value(first), m_Value(second)));
  std::uint64_t amount = 0;
  if (predicate == ICmpInst::ICMP_ULT) {
    if (saturates && match(second, m_ConstantInt(amount)) && isUInt<32>(amount)) {
      record(Kind::kBelow, left, amount, first);
    } else {
      record(Kind::kBelow, left, 0, right);
    }
  } else if (predicate == ICmpInst::ICMP_ULE && saturates) {
    record(Kind::kFits, second, 0, first);
  } else if (predicate == ICmpInst::ICMP_SGE && match(right, m_ConstantInt(amount))) {
    record(Kind::kAtLeast, left, amount, nullptr);
    if (match(left, m_Sub(m_Value(first), m_Value(second)))) {
      record(Kind::kRoom, second, amount, first);
    }
  }
}

SmallVector<Facts::Fact> Facts::about(const BasicBlock* block, const Linear& word) const {
  SmallVector<Fact> holding;
  if (const auto found = facts_.find(word.terms); found != facts_.end()) {
    copy_if(found->second, std::back_inserter(holding), [&](const Fact& fact) {
      return is_small(static_cast<std::int64_t>(word.constant - fact.constant)) &&
             dominators_.dominates(fact.from, block);
    });
  }
  return holding;
}

bool Facts::less(const BasicBlock* block, const Linear& word, std::uint64_t limit) const {
  return limit > 0 && compared(block, Region{.size = limit}, word, 1);
}

bool Facts::compared(const BasicBlock* block, const Region& region, const Linear& offset, std::int64_t size) const {
  if (region.decode == nullptr && static_cast<std::uint64_t>(size) <= region.size &&
      offset.always_within(region.size - size)) {
    return true;
  }
  // The access starts this far above the fact's X.
  const auto distance = [&](const Fact& fact) { return static_cast<std::int64_t>(offset.constant - fact.constant); };
  const Region loadable{.decode = region.decode, .size = region.size};
  const auto bounds_start = [&](const Fact& fact) {
    if (fact.kind == Kind::kBelow) {
      return loadable.has_length(fact.length) && distance(fact) >= 0;
    }
    return fact.kind == Kind::kAtLeast && fact.amount + distance(fact) >= 0;
  };
  const auto bounds_end = [&](const Fact& fact) {
    if ((fact.kind != Kind::kBelow && fact.kind != Kind::kRoom) || !region.has_length(fact.length)) {
      return false;
    }
    std::int64_t room = fact.kind == Kind::kBelow ? fact.amount + 1 : fact.amount;
    if (region.decode == nullptr) {
      room += static_cast<std::int64_t>(region.size - cast<ConstantInt>(fact.length)->getZExtValue());
    }
    return distance(fact) + size <= room;
  };
  const SmallVector<Fact> holding = about(block, offset);
  for (const Fact& start : make_filter_range(holding, bounds_start)) {
    for (const Fact& end : make_filter_range(holding, bounds_end)) {
      // kBelow confines X to 32 bits. Two signed comparisons must be of the same X, or one could wrap near 2^63.
      if (start.kind == Kind::kBelow || end.kind == Kind::kBelow || start.constant == end.constant) {
        return true;
      }
    }
  }
  return false;
}

// Each of a term's values lies between zero and the result, which is under 2^62 away.
std::optional<Facts::Reach> Facts::reach_of(const BasicBlock* block, Term term, std::uint64_t multiple) const {
  const auto [counter, step] = term;
  const Value* last = last_value_of(counter, dominators_);
  if (last == nullptr || !less(block, forms_.of(last), kLoopLimit)) {
    return std::nullopt;
  }
  Reach reach{.distance = {}, .is_backward = step == nullptr && -multiple < kLoopLimit};
  reach.distance.add(step != nullptr ? forms_.product(last, step) : forms_.of(last), multiple);
  Linear stride;
  stride.add(step != nullptr ? forms_.of(step) : Linear{.terms = {}, .constant = 1}, multiple);
  return reach.is_backward || less(block, stride, kLoopLimit) ? std::optional(reach) : std::nullopt;
}

// An offset that is linear in loops' counters is in bounds if its least and greatest values are. Those are under 2^64
// apart, as there are few counters, so the values between them do not wrap round.
bool Facts::within_counted_loops(const BasicBlock* block, const Region& region, const Linear& offset,
                                 std::int64_t size) const {
  std::vector<std::pair<Term, Reach>> counted;
  for (const auto& [term, multiple] : offset.terms) {
    if (const std::optional<Reach> reach = reach_of(block, term, multiple)) {
      counted.emplace_back(term, *reach);
    }
  }
  // The comparisons may have been made within any of the loops, so try from the innermost outwards.
  const auto depth = [&](const auto& entry) {
    return dominators_[cast<PHINode>(entry.first.first)->getParent()]->getLevel();
  };
  sort(counted, [&](const auto& left, const auto& right) { return depth(left) > depth(right); });
  Linear least = offset;
  Linear greatest = offset;
  for (const auto& [term, reach] : ArrayRef(counted).take_front(kMostCounters)) {
    const Linear replaced{.terms = {{term, offset.terms.at(term)}}, .constant = 0};
    least.add(replaced, -1);
    greatest.add(replaced, -1);
    (reach.is_backward ? least : greatest).add(reach.distance);
    if (compared(block, region, least, size) && compared(block, region, greatest, size)) {
      return true;
    }
  }
  return false;
}

bool Facts::in_bounds(const BasicBlock* block, const Region& region, const Linear& offset, const Value* size) const {
  std::uint64_t bytes = 0;
  if (match(size, m_ConstantInt(bytes)) && bytes <= abi::kMaximumObjectSize) {
    const auto span = static_cast<std::int64_t>(bytes);
    if (compared(block, region, offset, span) || within_counted_loops(block, region, offset, span)) {
      return true;
    }
  }
  return any_of(about(block, offset), [&](const Fact& fact) {
    return fact.kind == Kind::kFits && fact.constant == offset.constant && fact.size == size &&
           region.has_length(fact.length);
  });
}

bool Facts::can_divide(const BinaryOperator& division) const {
  const Value* dividend = division.getOperand(0);
  const Value* divisor = division.getOperand(1);
  Type* type = division.getType();
  const bool is_signed = is_contained({Instruction::SDiv, Instruction::SRem}, division.getOpcode());
  if (match(divisor,
            m_CheckedInt([&](const APInt& value) { return !value.isZero() && !(is_signed && value.isAllOnes()); }))) {
    return true;
  }
  const auto known = [&](const SmallVector<const Value*, 4>& pairs) {
    return any_of(make_range(differences_.equal_range(pairs)),
                  [&](const auto& entry) { return dominators_.dominates(entry.second, division.getParent()); });
  };
  const Value* least = ConstantInt::get(type, APInt::getSignedMinValue(type->getScalarSizeInBits()));
  return known({divisor, Constant::getNullValue(type)}) &&
         (!is_signed || known({dividend, least, divisor, Constant::getAllOnesValue(type)}));
}

}  // namespace cheri_jni::compiler
