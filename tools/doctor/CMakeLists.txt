cheri_jni_sources(sources)
add_executable(cheri-jni-doctor ${sources})
target_link_libraries(cheri-jni-doctor PRIVATE cheri_support)
target_compile_definitions(cheri-jni-doctor PRIVATE CHERI_JNI_VERSION="${PROJECT_VERSION}")
set_target_properties(cheri-jni-doctor PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CHERI_JNI_LIB}")

set(home "${CHERI_JNI_LIB}/doctor")
set(probe "${CMAKE_CURRENT_SOURCE_DIR}/probe")
set(api "${CMAKE_BINARY_DIR}/share/java/cheri-jni.jar")
configure_file(probe/probe.c "${home}/probe.c" COPYONLY)
cheri_jni_sandbox_class("${home}/capability/probe.sandbox" SOURCES "${probe}/probe.c")
cheri_jni_plain_library("${home}/process/libprobe.so" SOURCES "${probe}/probe.c")
add_custom_command(
  OUTPUT "${home}/Probe.class"
  COMMAND "${CHERI_JNI_JDK}/bin/javac" --release 17 -Xlint:all -Werror -cp "${api}" -d "${home}" "${probe}/Probe.java"
  DEPENDS "${probe}/Probe.java" jars "${api}"
  VERBATIM)
add_custom_target(doctor ALL DEPENDS "${home}/Probe.class" "${home}/capability/probe.sandbox" "${home}/process/libprobe.so")
add_dependencies(doctor cheri-jni-doctor cheri-jni-host cheri-jni-guest agent)
