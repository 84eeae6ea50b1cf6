#include "compiler/ir/editing.h"
#include "compiler/ir/primitives.h"
#include "compiler/lower/lower.h"
#include "libcheri-jni/abi/operations.h"

namespace cheri_jni::compiler {

void lower_thread_locals(Module& module) {
  for (GlobalVariable& global : module.globals()) {
    if (!global.isThreadLocal()) {
      continue;
    }
    // The variable itself becomes the initial value that each thread's copy starts from.
    global.setThreadLocal(false);
    global.setConstant(true);
    const std::uint64_t size = module.getDataLayout().getTypeAllocSize(global.getValueType());
    DenseMap<Instruction*, Value*> copies;  // A phi needs one value for each predecessor.
    for (Use* use : uses_in_code(global)) {
      Value*& copy = copies[point_of(*use)];
      if (copy == nullptr) {
        IRBuilder<> builder(point_of(*use));
        copy = builder.CreateIntToPtr(call_host(builder, CHERI_JNI_THREAD_LOCAL, {&global, builder.getInt64(size)}),
                                      global.getType());
      }
      use->set(copy);
    }
  }
}

}  // namespace cheri_jni::compiler
