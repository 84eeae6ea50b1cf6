# Unpacks newlib, and lays out the sysroot's headers: newlib's, then ours over them. A header of ours that extends one
# of newlib's finds it under newlib/.

set(archive /usr/src/newlib/newlib-3.3.0.tar.xz)
if(NOT EXISTS "${archive}")
  message(FATAL_ERROR "${archive} is missing: install Debian 12's newlib-source")
endif()
set(newlib "${CMAKE_CURRENT_BINARY_DIR}/newlib-salsa/newlib")
if(NOT EXISTS "${newlib}/libm/math/w_sqrt.c")
  file(ARCHIVE_EXTRACT INPUT "${archive}" DESTINATION "${CMAKE_CURRENT_BINARY_DIR}"
       PATTERNS */COPYING.NEWLIB */newlib/libc */newlib/libm)
endif()
file(COPY "${newlib}/../COPYING.NEWLIB" DESTINATION "${CHERI_JNI_SYSROOT}")

set(headers "${CHERI_JNI_SYSROOT}/include")
file(GLOB_RECURSE own_headers CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/include" include/*.h)
foreach(header IN LISTS own_headers)
  configure_file("include/${header}" "${headers}/${header}" COPYONLY)
endforeach()

file(GLOB_RECURSE newlib_headers RELATIVE "${newlib}/libc/include" "${newlib}/libc/include/*.h")
# Clang has its own of the first two, and the last is changed below. The rest promise what sandboxes lack, and would
# mislead configure scripts.
list(REMOVE_ITEM newlib_headers stdatomic.h tgmath.h ${own_headers}
     argz.h devctl.h envz.h glob.h iconv.h ndbm.h regdef.h spawn.h termios.h threads.h utmp.h wordexp.h
     rpc/types.h rpc/xdr.h sys/_default_fcntl.h sys/custom_file.h sys/fenv.h sys/iconvnls.h
     sys/reent.h)
foreach(header IN LISTS newlib_headers)
  configure_file("${newlib}/libc/include/${header}" "${headers}/${header}" COPYONLY)
endforeach()
foreach(header complex.h locale.h math.h regex.h stdio.h time.h sys/features.h)
  configure_file("${newlib}/libc/include/${header}" "${headers}/newlib/${header}" COPYONLY)
endforeach()

# A stream keeps its descriptor in a short, and a JVM can have more descriptors than that.
file(READ "${newlib}/libc/include/sys/reent.h" text)
string(REPLACE "short\t_file;" "int\t_file;" text "${text}")
file(CONFIGURE OUTPUT "${headers}/sys/reent.h" CONTENT "@text@" @ONLY)

# Error and system call numbers come from Linux's own headers.
foreach(header errno.h errno-base.h)
  configure_file("/usr/include/asm-generic/${header}" "${headers}/asm-generic/${header}" COPYONLY)
endforeach()
file(STRINGS /usr/include/x86_64-linux-gnu/asm/unistd_64.h calls REGEX "^#define __NR_")
list(TRANSFORM calls REPLACE "#define __NR_([a-z0-9_]+) .*" "\\0\n#define SYS_\\1 __NR_\\1\n")
string(JOIN "" calls ${calls})
file(CONFIGURE OUTPUT "${headers}/sys/syscall.h" CONTENT "${calls}")
