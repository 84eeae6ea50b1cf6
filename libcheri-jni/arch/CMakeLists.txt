# Adds this processor's NAME.S to a target. It is assembled with the numbers that CONSTANTS, a C++ file, defines: see
# assembly_constants.h. That file is compiled but never linked.
function(cheri_jni_assembly target name constants)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources EXCLUDE REGEX "_constants\\.cc$")
  set(assembly "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${CMAKE_SYSTEM_PROCESSOR}/${name}.S")
  set(header "${CMAKE_CURRENT_BINARY_DIR}/${name}_constants.h")
  set_target_properties(${target} PROPERTIES SOURCES "${sources};${assembly};${header}")
  set_source_files_properties("${assembly}" PROPERTIES OBJECT_DEPENDS "${header}" COMPILE_OPTIONS "-include;${header}")

  add_library(${name}_constants OBJECT ${constants})
  target_link_libraries(${name}_constants PRIVATE jni_headers)
  set(object "$<TARGET_OBJECTS:${name}_constants>")
  add_custom_command(OUTPUT "${header}" COMMAND grep -ao "#define [A-Z_]* [0-9]*" "${object}" > "${header}"
                     DEPENDS ${name}_constants "${object}" VERBATIM)
endfunction()
