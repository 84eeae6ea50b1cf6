# The JNI tables as bitcode, which `cheri-jni cc` links into every sandbox class.
set(archive "${CHERI_JNI_SYSROOT}/lib/libjni.a")
file(MAKE_DIRECTORY "${CHERI_JNI_SYSROOT}/lib")
add_custom_command(
  OUTPUT "${archive}"
  COMMAND "${CMAKE_C_COMPILER}" -O2 -ffreestanding -fno-stack-protector -fno-vectorize -fno-slp-vectorize -emit-llvm
          ${CHERI_JNI_WARNINGS} -Wno-unused-parameter "-I${PROJECT_SOURCE_DIR}" -isystem "${CHERI_JNI_JDK}/include"
          -isystem "${CHERI_JNI_JDK}/include/linux" -c "${CMAKE_CURRENT_SOURCE_DIR}/tables.c" -o tables.o
  COMMAND "${CMAKE_C_COMPILER_AR}" rcsD "${archive}" tables.o
  DEPENDS tables.c "${PROJECT_SOURCE_DIR}/libcheri-jni/abi/method_id.h"
          "${PROJECT_SOURCE_DIR}/libcheri-jni/abi/operations.h" "${PROJECT_SOURCE_DIR}/libcheri-jni/abi/primitive_types.h"
  VERBATIM)
add_custom_target(sandbox_jni DEPENDS "${archive}")
cheri_jni_toolchain_part(sandbox_jni "${archive}")
