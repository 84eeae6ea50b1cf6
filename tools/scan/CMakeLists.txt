set(home "${CHERI_JNI_LIB}/scan")

add_executable(scan_match match.cc)
target_link_libraries(scan_match PRIVATE cheri_policy)
set_target_properties(scan_match PROPERTIES OUTPUT_NAME match RUNTIME_OUTPUT_DIRECTORY "${home}")

# ASM's jars are installed beside ours, unchanged.
set(classes "${CMAKE_CURRENT_BINARY_DIR}/classes")
file(GLOB sources CONFIGURE_DEPENDS *.java)
add_custom_command(
  OUTPUT "${home}/scan.jar"
  COMMAND "${CMAKE_COMMAND}" -E rm -rf "${classes}" "${home}/scan.jar"
  COMMAND bash -o pipefail -c [[rm -f "$1"/asm*.jar && "$0" org.ow2.asm:asm-tree:9.11.1 | tr : '\n' | xargs -d '\n' cp -t "$1"]]
          "${PROJECT_SOURCE_DIR}/scripts/maven-class-path" "${home}"
  COMMAND "${CHERI_JNI_JDK}/bin/javac" -J-XX:TieredStopAtLevel=1 --release 17 -Xlint:all -Werror -cp "${home}/*" -d "${classes}" ${sources}
  COMMAND "${CHERI_JNI_JDK}/bin/jar" -c -f "${home}/scan.jar" -C "${classes}" .
  DEPENDS ${sources}
  COMMENT "Building cheri-jni scan"
  VERBATIM)

configure_file(cheri-jni-scan.in "${CHERI_JNI_LIB}/cheri-jni-scan" @ONLY)
add_custom_target(scan ALL DEPENDS "${home}/scan.jar" scan_match launcher)
