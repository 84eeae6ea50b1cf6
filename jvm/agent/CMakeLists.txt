cheri_jni_sources(sources)
add_library(cheri_agent OBJECT ${sources})
target_link_libraries(cheri_agent PUBLIC jni_headers cheri_boundary cheri_capability cheri_process cheri_policy
                                         cheri_support)

# The JVM's process may hold any libstdc++, or none, so the agent brings its own and exports none of it.
add_library(agent SHARED)
target_link_libraries(agent PRIVATE cheri_agent)
target_link_options(agent PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL,--gc-sections,-z,defs)
set_target_properties(agent PROPERTIES OUTPUT_NAME cheri-jni LIBRARY_OUTPUT_DIRECTORY "${CHERI_JNI_LIB}")
add_dependencies(agent launcher jars cheri-jni-host)
