// An access at offset X + c of an object needs X + c >= 0, and X + c + size <= length. Accesses with the same X share
// these comparisons: in straight-line code the outermost stand for all, and later ones test only what is new.
#include <llvm/Transforms/Utils/LoopUtils.h>

#include "compiler/checks/checks.h"
#include "compiler/checks/reports.h"
#include "compiler/checks/views.h"
#include "compiler/ir/editing.h"
#include "compiler/ir/primitives.h"
#include "compiler/verifier/linear.h"

namespace cheri_jni::compiler {
namespace {

using Sites = SmallVector<const Site*, 2>;
using Position = std::pair<const View*, Value*>;  // And its X.

std::int64_t start_of(ArrayRef<const Site*> sites) {
  return (*min_element(sites, [](const Site* a, const Site* b) { return a->constant < b->constant; }))->constant;
}

std::int64_t end_of(ArrayRef<const Site*> sites) {
  return (*max_element(sites, [](const Site* a, const Site* b) { return a->end() < b->end(); }))->end();
}

// Whether a fault could be noticed too early if it were raised before this instruction.
bool separates_checks(const Instruction& instruction) {
  return isa<CallInst>(instruction) && !isa<IntrinsicInst>(instruction) && instruction.mayHaveSideEffects();
}

class Instrumenter {
 public:
  Instrumenter(const DominatorTree& dominators, const LoopInfo& loops, Arithmetic& arithmetic)
      : dominators_(dominators), loops_(loops), arithmetic_(arithmetic) {}

  // Gives the sites real addresses, and returns the comparisons that must guard them. Changes no control flow.
  std::vector<Check> run(MutableArrayRef<Site> sites) {
    Instruction* previous = nullptr;
    for (Site& site : sites) {
      Instruction* instruction = site.instruction();
      if (previous != nullptr && (previous->getParent() != instruction->getParent() ||
                                  std::any_of(previous->getIterator(), instruction->getIterator(), separates_checks))) {
        check_waiting_sites();
      }
      previous = instruction;
      visit(site);
    }
    check_waiting_sites();
    return std::move(checks_);
  }

 private:
  // What earlier checks showed of a position, in the blocks that `block` dominates.
  struct Known {
    const BasicBlock* block;
    std::int64_t start;
    std::int64_t end;
    abi::Permission permission;
  };

  void visit(Site& site) {
    arithmetic_.move_to(site.instruction());
    Value* address = locate(site);
    if (site.kind == Site::Kind::kProbe) {
      site.instruction()->replaceAllUsesWith(
          in_range(site, site.access.permission, site.constant, site.end(), site.instruction()));
      return;
    }
    site.access.operand->set(address);
    if (site.kind == Site::Kind::kProbed || is_always_in_bounds(site)) {
      return;
    }
    if (site.fixed_size() != 0) {
      waiting_[{site.view, site.offset}].push_back(&site);
      return;
    }
    // Earlier accesses fault first.
    check_waiting_sites();
    arithmetic_.move_to(site.instruction());
    Value* room = arithmetic_.subtract_saturating(site.view->length(site.access.permission),
                                                  arithmetic_.add(site.offset, arithmetic_.number(site.constant)));
    checks_.push_back({site.instruction(),
                       IRBuilder<>(site.instruction()).CreateICmpULE(site.access.size, room),
                       Check::Tests::kBoth,
                       site.access.permission,
                       {&site}});
  }

  // Sets the site's offset, and returns its address.
  Value* locate(Site& site) {
    const View& view = *site.view;
    // Adding the terms that change least first lets more of the sum leave loops.
    std::multimap<unsigned, std::pair<Value*, std::uint64_t>> by_depth;
    for (const auto& index : site.indices) {
      by_depth.emplace(loop_depth(index.first), index);
    }
    const bool is_view_invariant = arithmetic_.is_invariant(view.base);
    Value* steady = arithmetic_.number(0);
    if (view.decode != nullptr || site.anchor != view.root) {
      if (is_view_invariant && !arithmetic_.is_invariant(site.anchor)) {
        steady = arithmetic_.subtract(steady, view.start);
        by_depth.emplace(loop_depth(site.anchor), std::pair(site.anchor, 1));
      } else {
        steady = arithmetic_.subtract(arithmetic_.add(arithmetic_.word(site.anchor), arithmetic_.number(site.bias)),
                                      view.start);
      }
    }
    SmallVector<std::pair<Value*, std::uint64_t>, 2> moving;
    for (const auto& [index, scale] : make_second_range(by_depth)) {
      if (is_view_invariant && !arithmetic_.is_invariant(index)) {
        moving.emplace_back(arithmetic_.word(index), scale);
      } else {
        steady = arithmetic_.add(steady, arithmetic_.multiply(arithmetic_.word(index), scale));
      }
    }
    Value* motion = arithmetic_.number(0);
    for (const auto& [index, scale] : moving) {
      motion = arithmetic_.add(motion, arithmetic_.multiply(index, scale));
    }
    site.offset = arithmetic_.add(steady, motion);

    // In a loop, the access does not wait for the offset. What is left is its own, so the processor does it for free.
    IRBuilder<> builder(site.instruction());
    const auto own = [&](Value* value) {
      if (auto* instruction = dyn_cast<Instruction>(value)) {
        site.addressing.push_back(instruction);
      }
      return value;
    };
    Value* address = arithmetic_.add(view.base, steady);
    if (moving.size() == 1 && is_contained({2U, 4U, 8U}, moving.front().second)) {
      motion = own(builder.CreateMul(moving.front().first, builder.getInt64(moving.front().second)));
    }
    for (Value* rest : {motion, static_cast<Value*>(arithmetic_.number(site.constant))}) {
      address = match(rest, m_Zero()) ? address : own(builder.CreatePtrAdd(address, rest));
    }
    return address;
  }

  unsigned loop_depth(const Value* value) const {
    const auto* instruction = dyn_cast<Instruction>(value);
    return instruction != nullptr ? loops_.getLoopDepth(instruction->getParent()) : 0;
  }

  bool is_always_in_bounds(const Site& site) {
    std::uint64_t length = 0;
    const auto size = static_cast<std::uint64_t>(site.fixed_size());
    if (!match(site.view->length(site.access.permission), m_ConstantInt(length)) || size == 0 || size > length) {
      return false;
    }
    Linear offset = forms_.of(site.offset);
    offset.constant += site.constant;
    return offset.always_within(length - size);
  }

  // Tests both ends with one unsigned comparison.
  Value* in_range(const Site& site, abi::Permission permission, std::int64_t start, std::int64_t end,
                  Instruction* before) {
    IRBuilder<> builder(before);
    Value* limit = site.view->length(permission);
    const auto slack = static_cast<std::uint64_t>(end - start - 1);
    if (std::uint64_t length = 0; match(limit, m_ConstantInt(length))) {
      if (slack >= length) {
        return builder.getFalse();
      }
      limit = builder.getInt64(length - slack);
    } else if (slack != 0) {
      limit = arithmetic_.subtract_saturating(limit, builder.getInt64(slack));
    }
    return builder.CreateICmpULT(arithmetic_.add(site.offset, builder.getInt64(start)), limit);
  }

  void check_waiting_sites() {
    for (const auto& [position, sites] : waiting_) {
      check_together(sites, known_[position]);
    }
    waiting_.clear();
  }

  // A slot's lengths are equal, or zero. So accesses can all be checked against the strongest permission that one of
  // them needs, and the code reads fewer lengths.
  void check_together(Sites sites, std::vector<Known>& known) {
    using enum abi::Permission;
    Instruction* before = sites.front()->instruction();
    arithmetic_.move_to(before);
    for (const abi::Permission permission : {kStorePointer, kStore, kLoadPointer, kLoad}) {
      const bool is_needed = any_of(sites, [&](const Site* site) { return site->access.permission == permission; });
      const bool is_held = holds(known, before, [&](const Known& fact) { return fact.permission == permission; });
      const auto is_covered = [&](const Site* site) { return implies(permission, site->access.permission); };
      if ((is_needed || is_held) && any_of(sites, is_covered)) {
        check_with(permission, Sites(make_filter_range(sites, is_covered)), before, known);
        erase_if(sites, is_covered);
      }
    }
  }

  bool holds(ArrayRef<Known> known, const Instruction* point, function_ref<bool(const Known&)> test) const {
    return any_of(
        known, [&](const Known& fact) { return test(fact) && dominators_.dominates(fact.block, point->getParent()); });
  }

  void check_with(abi::Permission permission, const Sites& sites, Instruction* before, std::vector<Known>& known) {
    const View& view = *sites.front()->view;
    Value* offset = sites.front()->offset;
    const std::int64_t start = start_of(sites);
    const std::int64_t end = end_of(sites);
    const bool needs_start = !holds(known, before, [&](const Known& fact) { return fact.start <= start; });
    const bool needs_end = any_of(sites, [&](const Site* site) {
      return !holds(known, before, [&](const Known& fact) {
        return fact.end >= site->end() && implies(fact.permission, site->access.permission);
      });
    });
    if (!needs_start && !needs_end) {
      return;
    }
    const auto add = [&](Value* passes, Check::Tests tests) {
      checks_.push_back({before, passes, tests, permission, sites});
    };
    // One comparison is better than two only if its limit costs nothing here.
    const bool has_free_limit = view.decode == nullptr || (needs_start && needs_end &&
                                                           (end - start == 1 || arithmetic_.is_invariant(view.decode)));
    IRBuilder<> builder(before);
    if (has_free_limit) {
      add(in_range(*sites.front(), permission, start, end, before), Check::Tests::kBoth);
    } else {
      // The subtraction that the end needs also makes an unsigned comparison, at no cost.
      if (needs_start && needs_end && start == 0) {
        add(builder.CreateICmpULT(offset, view.length(permission)), Check::Tests::kFirstByte);
      } else if (needs_start) {
        add(builder.CreateICmpSGE(offset, builder.getInt64(-start)), Check::Tests::kStart);
      }
      if (needs_end) {
        add(builder.CreateICmpSGE(arithmetic_.subtract(view.length(permission), offset), builder.getInt64(end)),
            Check::Tests::kEnd);
      }
    }
    known.push_back({before->getParent(), start, has_free_limit || needs_end ? end : INT64_MIN, permission});
  }

  const DominatorTree& dominators_;
  const LoopInfo& loops_;
  Arithmetic& arithmetic_;
  LinearForms forms_;
  MapVector<Position, Sites> waiting_;
  DenseMap<Position, std::vector<Known>> known_;
  std::vector<Check> checks_;
};

// Now that its operands are addresses, a routine needs the declaration that takes them.
void redeclare(CallInst& site) {
  Module& module = *site.getModule();
  const auto type_of = [&](unsigned index) { return site.getArgOperand(index)->getType(); };
  if (const auto* copy = dyn_cast<MemTransferInst>(&site)) {
    site.setCalledFunction(
        Intrinsic::getDeclaration(&module, copy->getIntrinsicID(), {type_of(0), type_of(1), type_of(2)}));
  } else if (isa<MemSetInst>(site)) {
    site.setCalledFunction(Intrinsic::getDeclaration(&module, Intrinsic::memset, {type_of(0), type_of(2)}));
  } else if (primitive_of(&site) == Primitive::kCompareUnchecked) {
    site.setCalledFunction(declaration(module, Primitive::kCompareBytes));
  } else if (primitive_of(&site) == Primitive::kFindUnchecked) {
    site.setCalledFunction(declaration(module, Primitive::kFindByte));
  }
}

}  // namespace

void instrument(Function& function, const SlotChanges& changes) {
  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  for (Loop* loop : loops.getLoopsInPreorder()) {
    if (loop->getLoopPreheader() == nullptr) {
      InsertPreheaderForLoop(loop, &dominators, &loops, nullptr, false);
    }
  }
  std::vector<Site> sites = collect_sites(function);
  Arithmetic arithmetic(dominators, loops);
  const std::deque<View> views = place_views(function, sites, dominators, loops, changes, arithmetic);
  for (const Check& check : Instrumenter(dominators, loops, arithmetic).run(sites)) {
    branch_to_report(check);
  }
  for (const Site& site : sites) {
    for (Instruction* part : site.addressing) {
      part->moveBefore(site.instruction());
    }
  }
  for (CallInst* site : all_of_kind<CallInst>(function)) {
    redeclare(*site);
  }
  // What follows a check that always fails cannot be proved safe, and goes.
  for (BranchInst* branch : all_of_kind<BranchInst>(function)) {
    if (branch->isConditional() && isa<ConstantInt>(branch->getCondition())) {
      ConstantFoldTerminator(branch->getParent());
    }
  }
  EliminateUnreachableBlocks(function, nullptr, /*KeepOneInputPHIs=*/true);
  remove_dead_code(function);
}

}  // namespace cheri_jni::compiler
