#include "compiler/checks/views.h"

#include <llvm/Analysis/BlockFrequencyInfo.h>
#include <llvm/Analysis/BranchProbabilityInfo.h>

#include "compiler/ir/primitives.h"

namespace cheri_jni::compiler {
namespace {

bool has_known_bounds(const Value* root) {
  return isa<GlobalVariable>(root) || primitive_of(root) == Primitive::kPublish;
}

View view_of_known_object(Value* root, Instruction* point) {
  IRBuilder<> builder(point);
  View view{.root = root, .start = nullptr, .base = nullptr, .lengths = {}, .decode = nullptr};
  if (auto* global = dyn_cast<GlobalVariable>(root)) {
    view.base = call(builder, Primitive::kGlobal, {global});
    view.lengths.fill(builder.getInt64(global->getDataLayout().getTypeAllocSize(global->getValueType())));
    if (global->isConstant()) {
      view.lengths[static_cast<unsigned>(abi::Permission::kStore)] = builder.getInt64(0);
      view.lengths[static_cast<unsigned>(abi::Permission::kStorePointer)] = builder.getInt64(0);
    }
  } else {
    view.base = cast<CallInst>(root)->getArgOperand(0);
    view.lengths.fill(cast<CallInst>(view.base)->getArgOperand(0));
  }
  view.start = builder.CreatePtrToInt(root, builder.getInt64Ty());
  return view;
}

bool is_at_fixed_distance(const Site* site) { return site->anchor == site->root && site->indices.empty(); }

// Measures the sites at fixed distances from the lowest of the first block's.
std::int64_t apply_bias(ArrayRef<Site*> sites) {
  const auto fixed = to_vector(make_filter_range(sites, is_at_fixed_distance));
  std::int64_t bias = fixed.empty() ? 0 : fixed.front()->constant;
  for (const Site* site : fixed) {
    if (site->instruction()->getParent() == fixed.front()->instruction()->getParent()) {
      bias = std::min(bias, site->constant);
    }
  }
  for (Site* site : fixed) {
    site->bias = bias;
    site->constant -= bias;
  }
  return bias;
}

View view_of_slot(Value* root, std::int64_t bias, Instruction* point, Arithmetic& arithmetic) {
  IRBuilder<> builder(point);
  CallInst* decode = call(builder, Primitive::kDecode, {root});
  View view{.root = root,
            .start = builder.CreateExtractValue(decode, kStartField),
            .base = builder.CreateExtractValue(decode, kBaseField),
            .lengths = {},
            .decode = decode};
  // Checks at fixed distances from the root need only these results, so the operands need not stay in registers.
  // Those that turn out to be unused are removed.
  arithmetic.move_to(point);
  Value* offset = arithmetic.subtract(arithmetic.add(arithmetic.word(root), arithmetic.number(bias)), view.start);
  arithmetic.add(view.base, offset);
  for (unsigned permission = 0; permission < abi::kPermissionCount; ++permission) {
    view.lengths[permission] = builder.CreateExtractValue(decode, kFirstLengthField + permission);
    arithmetic.subtract(view.lengths[permission], offset);
  }
  return view;
}

// The part of the dominator tree in which one root's slot could be read for some of its accesses in one epoch.
class Candidates {
 public:
  Candidates(ArrayRef<Site*> sites, function_ref<bool(const Instruction*)> can_read_before,
             const DominatorTree& dominators, const BlockFrequencyInfo& frequencies) {
    for (Site* site : sites) {
      const DomTreeNode* block = dominators[site->instruction()->getParent()];
      if (!nodes_.insert({block, {.point = site->instruction(), .has_access = true}}).second) {
        continue;
      }
      // Sites come after those that dominate them, so a block with an access is never added as a mere ancestor.
      while (block->getIDom() != nullptr && can_read_before(block->getIDom()->getBlock()->getTerminator())) {
        nodes_[block].parent = block->getIDom();
        block = block->getIDom();
        if (!nodes_.insert({block, {.point = block->getBlock()->getTerminator()}}).second) {
          break;
        }
      }
    }
    SmallVector<const DomTreeNode*> deepest_first(make_first_range(nodes_));
    sort(deepest_first, [](const DomTreeNode* a, const DomTreeNode* b) { return a->getLevel() > b->getLevel(); });
    for (const DomTreeNode* block : deepest_first) {
      Node& node = nodes_[block];
      const auto here = static_cast<double>(frequencies.getBlockFreq(block->getBlock()).getFrequency());
      // Reading later costs nothing more if there is only one place to do it, and holds registers for less time.
      if (node.has_access || here < node.cost * (node.reads > 1 ? kPreferenceForLessCode : 1)) {
        node.is_cheapest = true;
        node.cost = here;
        node.reads = 1;
      }
      if (node.parent != nullptr) {
        nodes_[node.parent].cost += node.cost;
        nodes_[node.parent].reads += node.reads;
      }
    }
    for (const DomTreeNode* block : reverse(deepest_first)) {
      Node& node = nodes_[block];
      Instruction* above = node.parent != nullptr ? nodes_[node.parent].chosen : nullptr;
      node.chosen = above == nullptr && node.is_cheapest ? node.point : above;
    }
  }

  Instruction* point_for(const DomTreeNode* block) { return nodes_[block].chosen; }

 private:
  static constexpr double kPreferenceForLessCode = 1.05;

  struct Node {
    Instruction* point = nullptr;
    bool has_access = false;
    const DomTreeNode* parent = nullptr;
    double cost = 0;  // Of the best choice for this subtree alone, which has so many reads.
    unsigned reads = 0;
    bool is_cheapest = false;
    Instruction* chosen = nullptr;
  };

  MapVector<const DomTreeNode*, Node> nodes_;
};

}  // namespace

std::deque<View> place_views(Function& function, MutableArrayRef<Site> sites, DominatorTree& dominators,
                             const LoopInfo& loops, const SlotChanges& changes, Arithmetic& arithmetic) {
  const Epochs epochs(function, dominators, changes);
  const BranchProbabilityInfo probabilities(function, loops, nullptr, &dominators);
  const BlockFrequencyInfo frequencies(function, probabilities, loops);

  MapVector<std::pair<Value*, const Value*>, SmallVector<Site*>> sharers;
  for (Site& site : sites) {
    sharers[{site.root, epochs.at(site.instruction())}].push_back(&site);
  }
  std::deque<View> views;
  for (const auto& [key, group] : sharers) {
    Value* root = key.first;
    const Value* epoch = key.second;
    const auto can_read_before = [&](const Instruction* point) {
      return epochs.at(point) == epoch && dominators.dominates(root, point);
    };
    Candidates candidates(group, can_read_before, dominators, frequencies);
    MapVector<Instruction*, SmallVector<Site*>> placed;
    for (Site* site : group) {
      placed[candidates.point_for(dominators[site->instruction()->getParent()])].push_back(site);
    }
    for (const auto& [point, users] : placed) {
      views.push_back(has_known_bounds(root) ? view_of_known_object(root, point)
                                             : view_of_slot(root, apply_bias(users), point, arithmetic));
      for (Site* site : users) {
        site->view = &views.back();
      }
    }
  }
  return views;
}

}  // namespace cheri_jni::compiler
