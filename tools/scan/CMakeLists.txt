set(home "${CHERI_JNI_LIB}/scan")

add_executable(scan_match match.cc)
target_link_libraries(scan_match PRIVATE cheri_policy)
set_target_properties(scan_match PROPERTIES OUTPUT_NAME match RUNTIME_OUTPUT_DIRECTORY "${home}")

# ASM's jars are installed beside ours, unchanged.
foreach(name asm asm-tree)
  find_file(${name}_jar ${name}.jar PATHS /usr/share/java /usr/share/java/objectweb-asm REQUIRED)
  configure_file("${${name}_jar}" "${home}/${name}.jar" COPYONLY)
endforeach()

set(classes "${CMAKE_CURRENT_BINARY_DIR}/classes")
file(GLOB sources CONFIGURE_DEPENDS *.java)
add_custom_command(
  OUTPUT "${home}/scan.jar"
  COMMAND "${CMAKE_COMMAND}" -E rm -rf "${classes}" "${home}/scan.jar"
  COMMAND "${CHERI_JNI_JDK}/bin/javac" -J-XX:TieredStopAtLevel=1 --release 17 -Xlint:all -Werror -cp "${home}/*" -d "${classes}" ${sources}
  COMMAND "${CHERI_JNI_JDK}/bin/jar" -c -f "${home}/scan.jar" -C "${classes}" .
  DEPENDS ${sources}
  COMMENT "Building cheri-jni scan"
  VERBATIM)

configure_file(cheri-jni-scan.in "${CHERI_JNI_LIB}/cheri-jni-scan" @ONLY)
add_custom_target(scan ALL DEPENDS "${home}/scan.jar" scan_match launcher)
