set(home "${CHERI_JNI_LIB}/scan")

foreach(name describe match)
  add_executable(scan_${name} ${name}.cc)
  set_target_properties(scan_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY "${home}")
endforeach()
target_link_libraries(scan_describe PRIVATE cheri_elf)
target_link_libraries(scan_match PRIVATE cheri_policy)

# The jars of ASM and Jackson are installed beside ours, unchanged.
foreach(name asm asm-tree jackson-core)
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
add_custom_target(scan ALL DEPENDS "${home}/scan.jar" scan_describe scan_match launcher)
