# The JNI tables and the foreign-function API's runtime as bitcode, which `cheri-jni cc` links into sandbox classes.
set(archive "${CHERI_JNI_SYSROOT}/lib/libjni.a")
file(MAKE_DIRECTORY "${CHERI_JNI_SYSROOT}/lib")
set(sources tables.c foreign.c foreign_capability.c)
list(TRANSFORM sources REPLACE "c$" "bc" OUTPUT_VARIABLE objects)
list(TRANSFORM sources PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
set(headers foreign.h method_id.h operations.h primitive_types.h)
list(TRANSFORM headers PREPEND "${PROJECT_SOURCE_DIR}/libcheri-jni/abi/")
add_custom_command(
  OUTPUT "${archive}"
  COMMAND "${CMAKE_C_COMPILER}" -O2 -ffreestanding -fno-stack-protector -fno-vectorize -fno-slp-vectorize -emit-llvm
          ${CHERI_JNI_WARNINGS} -Wno-unused-parameter "-I${PROJECT_SOURCE_DIR}" -isystem "${CHERI_JNI_JDK}/include"
          -isystem "${CHERI_JNI_JDK}/include/linux" -c ${sources}
  COMMAND "${CMAKE_C_COMPILER_AR}" rcsD "${archive}" ${objects}
  DEPENDS ${sources} ${headers} foreign.h
  VERBATIM)
add_custom_target(sandbox_jni DEPENDS "${archive}")
cheri_jni_toolchain_part(sandbox_jni "${archive}")
