# Each folder uses only those before it.
foreach(folder annotations reporting instance restart half lifecycle dispatch foreign loading)
  add_subdirectory(${folder})
endforeach()

# The JVM's process may hold any libstdc++, or none, so the agent brings its own and exports none of it.
add_library(agent SHARED agent.cc domain_api.cc half_api.cc java_api.cc)
target_link_libraries(agent PRIVATE cheri_agent_loading)
target_link_options(agent PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL,--gc-sections,-z,defs)
set_target_properties(agent PROPERTIES OUTPUT_NAME cheri-jni LIBRARY_OUTPUT_DIRECTORY "${CHERI_JNI_LIB}"
                                       BUILD_RPATH "$ORIGIN")
add_dependencies(agent launcher jars cheri-jni-host cheri-jni-guest jdk_stand_ins)
