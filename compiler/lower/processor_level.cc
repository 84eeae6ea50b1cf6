#include "compiler/ir/editing.h"
#include "compiler/lower/lower.h"

namespace cheri_jni::compiler {
namespace {

unsigned level_of_feature(StringRef feature) {
  if (feature.starts_with("+avx512")) {
    return 4;
  }
  if (is_contained({"+avx", "+avx2", "+bmi", "+bmi2", "+f16c", "+fma", "+lzcnt", "+movbe"}, feature)) {
    return 3;
  }
  return is_contained({"+sse3", "+ssse3", "+sse4.1", "+sse4.2", "+popcnt", "+crc32"}, feature) ? 2 : 1;
}

// Without SSE3 this changes the x87 control word for a moment, and the host may abandon the code just then.
bool truncates_long_double(const Instruction& instruction) {
  return isa<FPToSIInst, FPToUIInst>(instruction) &&
         instruction.getOperand(0)->getType()->getScalarType()->isX86_FP80Ty();
}

}  // namespace

unsigned processor_level(Module& module) {
  unsigned level = 1;
  for (Function* function : definitions(module)) {
    for (const StringRef feature : split(function->getFnAttribute("target-features").getValueAsString(), ',')) {
      level = std::max(level, level_of_feature(feature));
    }
    if (any_of(instructions(*function), truncates_long_double)) {
      level = std::max(level, 2U);
    }
  }
  return level;
}

}  // namespace cheri_jni::compiler
