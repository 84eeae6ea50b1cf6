#include <llvm/ADT/SCCIterator.h>

#include "compiler/checks/checks.h"
#include "compiler/ir/editing.h"
#include "compiler/ir/primitives.h"

namespace cheri_jni::compiler {
namespace {

// Finds the latest place that comes before every use of a value and runs at most once, so that only the paths that use
// a local pay for it.
class LatestPlace {
 public:
  explicit LatestPlace(Function& function) : dominators_(function) {
    for (auto component = scc_begin(&function); !component.isAtEnd(); ++component) {
      if (component.hasCycle()) {
        repeating_.insert(component->begin(), component->end());
      }
    }
  }

  Instruction* before_uses_of(const Value& value) const {
    Instruction* point = point_of(*value.use_begin());
    for (const Use& use : value.uses()) {
      point = dominators_.findNearestCommonDominator(point, point_of(use));
    }
    while (repeating_.contains(point->getParent())) {
      point = dominators_[point->getParent()]->getIDom()->getBlock()->getTerminator();
    }
    return point;
  }

 private:
  DominatorTree dominators_;
  DenseSet<const BasicBlock*> repeating_;
};

Value* allocate_variable_size(AllocaInst& local) {
  IRBuilder<> builder(&local);
  // Either factor at this limit is too large already, and their product cannot wrap.
  constexpr std::uint64_t kLimit = abi::kMaximumObjectSize;
  const std::uint64_t element = local.getDataLayout().getTypeAllocSize(local.getAllocatedType());
  Value* count = builder.CreateBinaryIntrinsic(Intrinsic::umin,
                                               builder.CreateZExtOrTrunc(local.getArraySize(), builder.getInt64Ty()),
                                               builder.getInt64(kLimit + 1));
  return call(builder, Primitive::kAllocate, {builder.CreateMul(count, builder.getInt64(std::min(element, kLimit)))});
}

}  // namespace

void lower_locals(Function& function) {
  const std::vector<AllocaInst*> locals = all_of_kind<AllocaInst>(function);
  if (locals.empty()) {
    return;
  }
  const LatestPlace latest(function);
  for (AllocaInst* local : locals) {
    if (local->use_empty()) {
      local->eraseFromParent();
    } else if (!local->isStaticAlloca()) {
      replace(local, allocate_variable_size(*local));
    } else {
      const std::uint64_t size = local->getAllocationSize(function.getDataLayout()).value_or(TypeSize::getZero());
      if (size > abi::kMaximumObjectSize) {
        refuse(place_of(function), "a local variable of 4 GiB or more");
      }
      IRBuilder<> builder(latest.before_uses_of(*local));
      replace(local, call(builder, Primitive::kPublish, {call(builder, Primitive::kLocal, {builder.getInt64(size)})}));
    }
  }
}

void publish_locals_late(Function& function) {
  std::vector<CallInst*> published = all_of_kind<CallInst>(function);
  erase_if(published, [](CallInst* site) { return primitive_of(site) != Primitive::kPublish; });
  if (published.empty()) {
    return;
  }
  const LatestPlace latest(function);
  for (CallInst* site : published) {
    if (site->use_empty()) {
      site->eraseFromParent();
    } else {
      site->moveBefore(latest.before_uses_of(*site));
    }
  }
}

}  // namespace cheri_jni::compiler
