# The C halves of the Java tests. AREA/NAME.c becomes the sandbox class NAME, in build/tests/capability as NAME.sandbox
# and in build/tests/plain as libNAME.so. NAME.capability.c and NAME.plain.c are built one way only.
# A line "// Needs libOTHER.so" links a plain library against another, and does not say where that is.
# A line "// Link with OPTION" adds an option.
# The target native_AREA builds one area.
file(GLOB sources CONFIGURE_DEPENDS */*.c)
foreach(source IN LISTS sources)
  get_filename_component(name "${source}" NAME_WE)
  get_filename_component(directory "${source}" DIRECTORY)
  get_filename_component(area "${directory}" NAME)
  file(GLOB headers CONFIGURE_DEPENDS "${directory}/*.h")
  set(recipe SOURCES "${source}" DEPENDS ${headers} OPTIONS ${CHERI_JNI_WARNINGS} -Wno-unused-parameter
             "-I${CHERI_JNI_TEST_JDK}/include" "-I${CHERI_JNI_TEST_JDK}/include/linux")
  file(STRINGS "${source}" options REGEX "^// Link with -")
  list(TRANSFORM options REPLACE "^// Link with " "")
  list(APPEND recipe ${options})
  set(outputs "")
  if(NOT source MATCHES "\\.plain\\.c$")
    cheri_jni_sandbox_class("${CMAKE_BINARY_DIR}/tests/capability/${name}.sandbox" ${recipe})
    list(APPEND outputs "${CMAKE_BINARY_DIR}/tests/capability/${name}.sandbox")
  endif()
  if(NOT source MATCHES "\\.capability\\.c$")
    file(STRINGS "${source}" needs REGEX "^// Needs lib.*\\.so$")
    list(TRANSFORM needs REPLACE "^// Needs " "")
    foreach(needed IN LISTS needs)
      list(APPEND recipe OPTIONS -Wl,--no-as-needed "-L${CMAKE_BINARY_DIR}/tests/plain" "-l:${needed}"
                         DEPENDS "${CMAKE_BINARY_DIR}/tests/plain/${needed}")
    endforeach()
    cheri_jni_plain_library("${CMAKE_BINARY_DIR}/tests/plain/lib${name}.so" ${recipe} OPTIONS -Wl,-soname,lib${name}.so)
    list(APPEND outputs "${CMAKE_BINARY_DIR}/tests/plain/lib${name}.so")
  endif()
  if(NOT TARGET native_${area})
    add_custom_target(native_${area})
    add_dependencies(test_programs native_${area})
  endif()
  target_sources(native_${area} PRIVATE ${outputs})
endforeach()
