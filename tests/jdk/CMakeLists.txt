# Libraries that tests/java/org/cherijni/tests/jdk puts in place of a JDK's own. Each passes its calls on to
# liboriginal-NAME.so beside it, which the test copies from that JDK. What is built under that name only serves the linker.
set(folder "${CMAKE_CURRENT_BINARY_DIR}/libraries")
foreach(name fontmanager javajpeg lcms zip)
  cheri_jni_plain_library("${folder}/liboriginal-${name}.so" SOURCES "${CMAKE_CURRENT_SOURCE_DIR}/faulty.c")
  cheri_jni_plain_library(
    "${folder}/lib${name}.so" SOURCES "${CMAKE_CURRENT_SOURCE_DIR}/faulty.c" DEPENDS "${folder}/liboriginal-${name}.so"
    OPTIONS ${CHERI_JNI_WARNINGS} -Wno-unused-parameter -DFOR_${name} "-DORIGINAL=\"liboriginal-${name}.so\""
            -Wl,--no-as-needed "-L${folder}" -loriginal-${name} -Wl,-soname,lib${name}.so "-Wl,-rpath,$ORIGIN")
  list(APPEND faulty "${folder}/lib${name}.so")
endforeach()
add_custom_target(native_jdk DEPENDS ${faulty})
add_dependencies(test_programs native_jdk)
