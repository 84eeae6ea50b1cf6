#include "compiler/checks/sites.h"

#include "compiler/ir/editing.h"
#include "compiler/ir/primitives.h"

namespace cheri_jni::compiler {
namespace {

// Constants and sizes that checks combine fit in this many bits, so their sums fit an instruction's immediate.
constexpr unsigned kConstantBits = 30;

// Null unless this is arithmetic on a pointer to some object. `(char*)0 + word` makes a new pointer.
GetElementPtrInst* as_step(Value* pointer) {
  auto* step = dyn_cast<GetElementPtrInst>(pointer);
  const bool is_from_number = step != nullptr && isa<ConstantPointerNull, ConstantExpr>(step->getPointerOperand());
  return is_from_number ? nullptr : step;
}

// Finds each pointer's root. A phi or a select is a root itself only if it chooses between different roots.
class Roots {
 public:
  explicit Roots(ArrayRef<BasicBlock*> order) {
    // Each round assumes that loops keep their pointers' roots, and then notes the ones that do not.
    for (bool settled = false; !settled;) {
      roots_.clear();
      SmallVector<PHINode*> assumed;
      for (BasicBlock* block : order) {
        for (Instruction& instruction : *block) {
          if (instruction.getType()->isPointerTy()) {
            roots_[&instruction] = first_guess(instruction, assumed);
          }
        }
      }
      settled = true;
      for (PHINode* phi : assumed) {
        if (any_of(phi->incoming_values(), [&](Value* incoming) { return of(incoming) != of(phi); })) {
          mixed_.insert(phi);
          settled = false;
        }
      }
    }
  }

  // Null for an instruction that this round has not reached.
  Value* of(Value* pointer) const { return isa<Instruction>(pointer) ? roots_.lookup(pointer) : pointer; }

 private:
  Value* first_guess(Instruction& instruction, SmallVector<PHINode*>& assumed) const {
    if (GetElementPtrInst* step = as_step(&instruction)) {
      return of(step->getPointerOperand());
    }
    if (!isa<PHINode, SelectInst>(instruction) || mixed_.contains(&instruction)) {
      return &instruction;
    }
    Value* common = nullptr;
    bool has_back_edge = false;
    for (Value* choice : drop_begin(instruction.operand_values(), isa<SelectInst>(instruction) ? 1 : 0)) {
      Value* root = of(choice);
      if (root == nullptr) {
        has_back_edge = true;
      } else if ((common != nullptr && root != common) || isa<ConstantPointerNull, ConstantExpr>(root)) {
        return &instruction;
      } else {
        common = root;
      }
    }
    if (has_back_edge) {
      assumed.push_back(cast<PHINode>(&instruction));
    }
    return common;
  }

  DenseMap<Value*, Value*> roots_;
  DenseSet<Value*> mixed_;
};

// Adds index * scale to the site, moving what it can into the constant.
void add_index(Site& site, Value* index, std::uint64_t scale, std::uint64_t& constant) {
  Value* inner = nullptr;
  std::uint64_t number = 0;
  while (index->getType()->isIntegerTy(64)) {
    if (match(index, m_Add(m_Value(inner), m_ConstantInt(number)))) {
      constant += number * scale;
    } else if (match(index, m_Shl(m_Value(inner), m_ConstantInt(number))) && number < 4 && scale == 1) {
      scale <<= number;
    } else {
      break;
    }
    index = inner;
  }
  site.indices.emplace_back(index, scale);
}

void take_apart(Site& site, Value* pointer) {
  std::uint64_t constant = 0;
  while (GetElementPtrInst* step = as_step(pointer)) {
    MapVector<Value*, APInt> indices;
    APInt fixed(64, 0);
    step->collectOffset(step->getDataLayout(), 64, indices, fixed);
    constant += fixed.getZExtValue();
    for (const auto& [index, scale] : reverse(indices)) {
      add_index(site, index, scale.getZExtValue(), constant);
    }
    pointer = step->getPointerOperand();
  }
  std::reverse(site.indices.begin(), site.indices.end());
  site.anchor = pointer;
  if (isInt<kConstantBits>(static_cast<std::int64_t>(constant))) {
    site.constant = static_cast<std::int64_t>(constant);
  } else {
    site.indices.emplace_back(ConstantInt::get(site.access.size->getType(), constant), 1);
  }
}

}  // namespace

std::int64_t Site::fixed_size() const {
  std::uint64_t size = 0;
  return match(access.size, m_ConstantInt(size)) && isUInt<kConstantBits>(size) ? static_cast<std::int64_t>(size) : 0;
}

std::vector<Site> collect_sites(Function& function) {
  const auto order = to_vector(ReversePostOrderTraversal<Function*>(&function));
  DenseSet<const Use*> probed;
  for (CallInst* marker : all_of_kind<CallInst>(function)) {
    if (primitive_of(marker) == Primitive::kProbed) {
      for (const Use& use : marker->uses()) {
        probed.insert(&use);
      }
      replace(marker, marker->getArgOperand(0));
    }
  }

  const Roots roots(order);
  std::vector<Site> sites;
  const auto add = [&](const Access& access, Site::Kind kind) {
    Site& site = sites.emplace_back();
    site.access = access;
    site.kind = kind;
    site.root = roots.of(access.operand->get());
    take_apart(site, access.operand->get());
  };
  for (BasicBlock* block : order) {
    for (Instruction& instruction : *block) {
      for (const Access& access : accesses_of(instruction)) {
        add(access, probed.contains(access.operand) ? Site::Kind::kProbed : Site::Kind::kChecked);
      }
      if (primitive_of(&instruction) == Primitive::kProbe) {
        const auto permission =
            static_cast<abi::Permission>(cast<ConstantInt>(instruction.getOperand(2))->getZExtValue());
        add({&instruction.getOperandUse(0), instruction.getOperand(1), permission}, Site::Kind::kProbe);
      }
    }
  }
  return sites;
}

}  // namespace cheri_jni::compiler
