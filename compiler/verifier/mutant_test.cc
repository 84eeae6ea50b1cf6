// Damages real checked code in every place that each kind of damage fits. The verifier must reject every mutant.
#include <gmock/gmock.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "compiler/ir/editing.h"
#include "compiler/ir/primitives.h"
#include "compiler/verifier/accesses.h"
#include "compiler/verifier/verifier.h"

namespace cheri_jni::compiler {
namespace {

// Returns false, having changed nothing, if it does not fit this instruction.
using Mutation = function_ref<bool(Instruction&)>;

void expect_all_rejected(Mutation mutate, const std::string& objection, int at_least) {
  LLVMContext context;
  SMDiagnostic problem;
  const std::unique_ptr<Module> original =
      parseIRFile(CHERI_JNI_TOOLS "/tests/compiler/mutated.sandbox.ll", problem, context);
  ASSERT_NE(original, nullptr) << problem.getMessage().str();
  ASSERT_NO_THROW(verify(*original));
  int mutants = 0;
  ValueToValueMapTy copies;
  std::unique_ptr<Module> mutant = CloneModule(*original, copies);
  for (Function* function : definitions(*original)) {
    for (const Instruction& instruction : instructions(*function)) {
      if (!mutate(*cast<Instruction>(copies[&instruction]))) {
        continue;
      }
      ++mutants;
      std::string place = function->getName().str();
      raw_string_ostream(place) << instruction;
      EXPECT_THAT([&] { verify(*mutant); }, testing::ThrowsMessage<CompileError>(testing::ContainsRegex(objection)))
          << place;
      copies.clear();
      mutant = CloneModule(*original, copies);
    }
  }
  EXPECT_GE(mutants, at_least);
}

// The branch to a trap or to a loop's checked copy, if that is what this comparison decides.
BranchInst* check_decided_by(Instruction& instruction) {
  ICmpInst::Predicate predicate{};
  if (!match(&instruction, m_ICmp(predicate, m_Value(), m_Value())) || ICmpInst::isEquality(predicate) ||
      !instruction.hasOneUse()) {
    return nullptr;
  }
  auto* branch = dyn_cast<BranchInst>(instruction.user_back());
  const bool chooses_between_reports = branch != nullptr && all_of(successors(branch), [](const BasicBlock* block) {
                                         return isa<UnreachableInst>(block->getTerminator());
                                       });
  return branch != nullptr && branch->hasMetadata(LLVMContext::MD_prof) && !chooses_between_reports ? branch : nullptr;
}

void add_to_operand(Instruction& instruction, unsigned operand, std::int64_t amount) {
  IRBuilder<> builder(&instruction);
  Value* value = instruction.getOperand(operand);
  instruction.setOperand(operand, value->getType()->isPointerTy()
                                      ? builder.CreatePtrAdd(value, builder.getInt64(amount))
                                      : builder.CreateAdd(value, builder.getInt64(amount)));
}

constexpr const char* kUncovered = "an access that no check covers|an unchecked call";

TEST(Mutants, CheckRemoved) {
  expect_all_rejected(
      [](Instruction& instruction) {
        BranchInst* branch = check_decided_by(instruction);
        if (branch != nullptr) {
          branch->setCondition(ConstantInt::getTrue(branch->getContext()));
        }
        return branch != nullptr;
      },
      kUncovered, 20);
}

TEST(Mutants, CheckInverted) {
  expect_all_rejected(
      [](Instruction& instruction) {
        BranchInst* branch = check_decided_by(instruction);
        if (branch != nullptr) {
          branch->swapSuccessors();
        }
        return branch != nullptr;
      },
      kUncovered, 20);
}

TEST(Mutants, CheckLooserByOne) {
  expect_all_rejected(
      [](Instruction& instruction) {
        const bool fits = check_decided_by(instruction) != nullptr;
        if (fits) {
          add_to_operand(instruction, 1, cast<ICmpInst>(instruction).isSigned() ? -1 : 1);
        }
        return fits;
      },
      kUncovered, 20);
}

TEST(Mutants, CheckOfAnotherOffset) {
  expect_all_rejected(
      [](Instruction& instruction) {
        const bool fits = check_decided_by(instruction) != nullptr;
        if (fits) {
          add_to_operand(instruction, 0, 1);
        }
        return fits;
      },
      kUncovered, 20);
}

TEST(Mutants, CheckOfASmallerSize) {
  expect_all_rejected(
      [](Instruction& instruction) {
        const bool fits = match(&instruction, m_Intrinsic<Intrinsic::usub_sat>(m_Value(), m_ConstantInt()));
        if (fits) {
          add_to_operand(instruction, 1, -1);
        }
        return fits;
      },
      kUncovered, 2);
}

TEST(Mutants, CheckOfALesserPermission) {
  expect_all_rejected(
      [](Instruction& instruction) {
        auto* field = dyn_cast<ExtractValueInst>(&instruction);
        const bool fits = field != nullptr && field->getIndices()[0] > kFirstLengthField;
        if (fits) {
          replace(field, IRBuilder<>(field).CreateExtractValue(field->getAggregateOperand(), kFirstLengthField));
        }
        return fits;
      },
      kUncovered, 5);
}

TEST(Mutants, BaseOfAnotherReading) {
  expect_all_rejected(
      [](Instruction& instruction) {
        auto* field = dyn_cast<ExtractValueInst>(&instruction);
        const bool fits = field != nullptr && field->getIndices()[0] == kBaseField;
        if (fits) {
          field->setOperand(0, IRBuilder<>(field).Insert(cast<Instruction>(field->getAggregateOperand())->clone()));
        }
        return fits;
      },
      kUncovered, 10);
}

TEST(Mutants, AccessMoved) {
  for (const int distance : {-17, 17}) {
    expect_all_rejected(
        [&](Instruction& instruction) {
          const auto accesses = accesses_of(instruction);
          if (!accesses.empty()) {
            add_to_operand(instruction, accesses.back().operand->getOperandNo(), distance);
          }
          return !accesses.empty();
        },
        kUncovered, 12);
  }
}

TEST(Mutants, AccessWidened) {
  expect_all_rejected(
      [](Instruction& instruction) {
        const auto accesses = accesses_of(instruction);
        if (isa<StoreInst>(instruction)) {
          instruction.setOperand(0, IRBuilder<>(&instruction).getIntN(128, 0));
        } else if (isa<CallInst>(instruction) && !accesses.empty()) {
          add_to_operand(instruction, 2, 1);
        } else {
          return false;
        }
        return true;
      },
      kUncovered, 6);
}

TEST(Mutants, FreeBetweenCheckAndUse) {
  expect_all_rejected(
      [](Instruction& instruction) {
        const auto accesses = accesses_of(instruction);
        const bool fits = !accesses.empty() && isa<ExtractValueInst>(getUnderlyingObject(accesses[0].operand->get()));
        if (fits) {
          IRBuilder<> builder(&instruction);
          builder.CreateCall(instruction.getModule()->getFunction("cheri_jni_free"),
                             {Constant::getNullValue(builder.getPtrTy())});
        }
        return fits;
      },
      "a slot that may have changed", 10);
}

TEST(Mutants, UncheckedLoopRunsLonger) {
  expect_all_rejected(
      [](Instruction& instruction) {
        Value* counter = nullptr;
        const bool fits = match(&instruction, m_SpecificICmp(ICmpInst::ICMP_NE, m_Value(counter), m_Value())) &&
                          isa<PHINode>(counter) && counter->getType()->isIntegerTy();
        if (fits) {
          add_to_operand(instruction, 1, 1);
        }
        return fits;
      },
      kUncovered, 2);
}

}  // namespace
}  // namespace cheri_jni::compiler
