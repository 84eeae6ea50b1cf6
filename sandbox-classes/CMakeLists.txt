add_subdirectory(libc)
add_subdirectory(jni)
add_subdirectory(binary-guest)
add_subdirectory(process-guest)
add_subdirectory(translated-guest)
add_subdirectory(jdk)

# The examples.
add_subdirectory(image)
add_subdirectory(zlib)
foreach(name sum matrix)
  cheri_jni_example(${name} SOURCES "${CMAKE_CURRENT_SOURCE_DIR}/${name}/${name}.c"
                    OPTIONS ${CHERI_JNI_WARNINGS} -Wno-unused-parameter)
endforeach()

file(GLOB java_sources CONFIGURE_DEPENDS */*.java)
set(classes "${CMAKE_CURRENT_BINARY_DIR}/classes")
set(api "${CMAKE_BINARY_DIR}/share/java/cheri-jni.jar")
add_custom_command(
  OUTPUT "${CMAKE_BINARY_DIR}/examples/examples.jar"
  COMMAND "${CMAKE_COMMAND}" -E rm -rf "${classes}"
  COMMAND "${CHERI_JNI_JDK}/bin/javac" --release 17 -Xlint:all -Werror -cp "${api}" -d "${classes}" ${java_sources}
  COMMAND "${CHERI_JNI_JDK}/bin/jar" -c -f "${CMAKE_BINARY_DIR}/examples/examples.jar" -C "${classes}" .
  DEPENDS ${java_sources} jars "${api}"
  VERBATIM)
add_custom_target(examples_jar ALL DEPENDS "${CMAKE_BINARY_DIR}/examples/examples.jar")
