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

}  // namespace

unsigned processor_level(Module& module) {
  unsigned level = 1;
  for (Function* function : definitions(module)) {
    for (const StringRef feature : split(function->getFnAttribute("target-features").getValueAsString(), ',')) {
      level = std::max(level, level_of_feature(feature));
    }
  }
  return level;
}

}  // namespace cheri_jni::compiler
