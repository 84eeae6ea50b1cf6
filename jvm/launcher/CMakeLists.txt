add_executable(launcher archives.cc main.cc option_syntax.cc translation.cc)
target_link_libraries(launcher PRIVATE cheri_support)
set_target_properties(launcher PROPERTIES OUTPUT_NAME java RUNTIME_OUTPUT_DIRECTORY "${CHERI_JNI_BIN}")
add_dependencies(launcher guard)
