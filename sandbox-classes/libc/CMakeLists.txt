# The C library of capability sandboxes, as an archive of bitcode. `cheri-jni cc` adds the checks when it links.
include(sysroot.cmake)
include(newlib.cmake)

# Vectorising and unrolling wait until the checks are in. Without -fno-builtin, the optimiser would turn a function's
# body into a call of that same function.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "")
add_compile_options(--target=x86_64-linux-gnu -emit-llvm -gline-tables-only -O2 -fno-vectorize -fno-slp-vectorize
                    -fno-unroll-loops -fno-strict-aliasing -fno-math-errno -ffp-contract=off -nostdlibinc)
include_directories(SYSTEM "${headers}" "${newlib}")

add_library(cheri_newlib OBJECT ${newlib_sources} streams.c)
target_include_directories(cheri_newlib SYSTEM PRIVATE "${newlib}/libm/common")
target_compile_options(cheri_newlib PRIVATE -w -fno-builtin)
# newlib's integer-only functions would be a second copy of printf and scanf in most programs.
target_compile_definitions(cheri_newlib PRIVATE fiprintf=fprintf siprintf=sprintf sniprintf=snprintf siscanf=sscanf
                           _COMPILING_NEWLIB _POSIX_MODE HAVE_FCNTL HAVE_BLKSIZE)

file(GLOB own_sources CONFIGURE_DEPENDS *.c)
list(FILTER own_sources EXCLUDE REGEX "/streams\\.c$")
add_library(cheri_libc STATIC ${own_sources} $<TARGET_OBJECTS:cheri_newlib>)
target_compile_options(cheri_libc PRIVATE ${CHERI_JNI_WARNINGS} -Wno-unused-parameter -Wno-missing-field-initializers)
target_compile_definitions(cheri_libc PRIVATE _GNU_SOURCE)
set_source_files_properties(compiler_support.c floating_point.c long_double.c string.c PROPERTIES COMPILE_OPTIONS -fno-builtin)
set_target_properties(cheri_libc PROPERTIES OUTPUT_NAME c ARCHIVE_OUTPUT_DIRECTORY "${CHERI_JNI_SYSROOT}/lib")
cheri_jni_toolchain_part(cheri_libc "${CHERI_JNI_SYSROOT}/lib/libc.a")
