# An installation for scripts/java-tests, in which no call takes the fast path. Its agent is linked from the very objects
# of the real one, but every native method's stub leads to cheri_jni_slow_entry.
set(home "${CMAKE_BINARY_DIR}/tests/slow-path")
add_library(slow_path_agent SHARED EXCLUDE_FROM_ALL $<TARGET_OBJECTS:agent>)
foreach(property LINK_LIBRARIES LINK_OPTIONS OUTPUT_NAME)
  get_target_property(value agent ${property})
  set_property(TARGET slow_path_agent PROPERTY ${property} ${value})
endforeach()
foreach(entry cheri_jni_native_entry cheri_jni_object_entry)
  target_link_options(slow_path_agent PRIVATE LINKER:--wrap=${entry} LINKER:--defsym=__wrap_${entry}=cheri_jni_slow_entry)
endforeach()
set_target_properties(slow_path_agent PROPERTIES LINKER_LANGUAGE CXX LIBRARY_OUTPUT_DIRECTORY "${home}/lib/cheri-jni")

# The launcher and the agent find the other files beside their own, so the launcher must be a copy.
add_custom_target(slow_path
  COMMAND install -D "$<TARGET_FILE:launcher>" "${home}/bin/java"
  COMMAND ln -sf "${CHERI_JNI_LIB}/boot.jar" "${CHERI_JNI_LIB}/cheri-jni-host" "${home}/lib/cheri-jni"
  VERBATIM)
add_dependencies(slow_path agent slow_path_agent)
add_dependencies(test_programs slow_path)
