#include "compiler/checks/reports.h"

#include "compiler/ir/editing.h"
#include "compiler/ir/primitives.h"

namespace cheri_jni::compiler {
namespace {

// Reports the access `further` bytes on from the site's. It is rebuilt from what the check itself has at hand, so that
// the hot path neither computes nor keeps the original pointer.
void report(IRBuilder<>& builder, const Site& site, Value* further, Value* size) {
  builder.SetCurrentDebugLocation(site.instruction()->getDebugLoc());
  const auto sum = [&](Value* left, Value* right) {
    return match(right, m_Zero()) ? left : builder.Insert(BinaryOperator::CreateAdd(left, right));
  };
  const View& view = *site.view;
  const auto permission = static_cast<std::uint64_t>(site.access.permission);
  Value* constant = builder.CreateAdd(further, builder.getInt64(site.constant));
  if (primitive_of(view.root) == Primitive::kPublish) {
    const std::uint64_t length = cast<ConstantInt>(view.length(site.access.permission))->getZExtValue();
    trap(builder, abi::Trap::kDirectAccess,
         {sum(site.offset, constant), size, builder.getInt64(length << 8 | permission)});
    return;
  }
  Value* pointer =
      site.indices.empty() ? builder.CreatePtrToInt(site.anchor, builder.getInt64Ty()) : sum(view.start, site.offset);
  constant = builder.CreateAdd(constant, builder.getInt64(site.bias));
  trap(builder, abi::Trap::kAccess, {sum(pointer, constant), size, builder.getInt64(permission)});
}

void report(IRBuilder<>& builder, const Site& site) { report(builder, site, builder.getInt64(0), site.access.size); }

// The size of what the source accessed, before the optimiser made vectors of it.
std::int64_t element_size(const Site& site) {
  if (!isa<LoadInst, StoreInst>(site.instruction())) {
    return site.fixed_size();
  }
  Type* type = getLoadStoreType(site.instruction())->getScalarType();
  return static_cast<std::int64_t>(site.instruction()->getDataLayout().getTypeStoreSize(type));
}

// Whether the sites, sorted, are what is left of a loop over an array: several equal elements, side by side.
bool is_run_of_elements(ArrayRef<const Site*> sorted) {
  const Site& first = *sorted.front();
  const std::int64_t element = element_size(first);
  std::int64_t next = first.constant;
  for (const Site* site : sorted) {
    if (site->constant != next || element_size(*site) != element ||
        site->instruction()->getDebugLoc() != first.instruction()->getDebugLoc()) {
      return false;
    }
    next = site->end();
  }
  return isPowerOf2_64(element) && next - first.constant > element;
}

}  // namespace

void branch_to_report(const Check& check) {
  IRBuilder<> hot(check.before);
  IRBuilder<> builder(leave_unless(hot, check.passes));
  auto sorted = check.sites;
  sort(sorted, [](const Site* a, const Site* b) { return a->constant < b->constant; });
  const Site& lowest = *sorted.front();
  const Site& highest = **max_element(sorted, [](const Site* a, const Site* b) { return a->end() < b->end(); });
  const auto lowest_offset = [&] { return builder.CreateAdd(lowest.offset, builder.getInt64(lowest.constant)); };

  Value* length = lowest.view->length(check.permission);
  const bool is_of_start = check.tests == Check::Tests::kStart || check.tests == Check::Tests::kFirstByte;

  // If the object lacks the permission, the fault is of the access that needs it. Those that need less may be fine.
  const auto* needy =
      find_if(check.sites, [&](const Site* site) { return site->access.permission == check.permission; });
  const bool is_mixed = any_of(sorted, [&](const Site* site) { return site->access.permission != check.permission; });
  if (is_mixed && needy != check.sites.end() && check.tests != Check::Tests::kStart) {
    IRBuilder<> lacking(leave_unless(builder, builder.CreateIsNotNull(length)));
    report(lacking, **needy);
  }

  if (is_run_of_elements(sorted)) {
    // The first element that does not fit is the one at which the source's loop would have stopped.
    const std::int64_t element = element_size(lowest);
    Value* fitting = builder.getInt64(0);
    if (!is_of_start) {
      Value* room = builder.CreateBinaryIntrinsic(Intrinsic::usub_sat, length, lowest_offset());
      fitting = builder.CreateAnd(room, -element);
    }
    report(builder, lowest, fitting, builder.getInt64(element));
  } else if (is_of_start || &lowest == &highest) {
    report(builder, lowest);
  } else {
    if (check.tests == Check::Tests::kBoth) {
      IRBuilder<> first(leave_unless(builder, builder.CreateICmpULT(lowest_offset(), length)));
      report(first, lowest);
    }
    report(builder, highest);
  }
}

}  // namespace cheri_jni::compiler
