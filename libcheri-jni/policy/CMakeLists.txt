cheri_jni_library(cheri_policy cheri_support)
# Only start-up reads a policy, and toml++ takes three times as long to compile when optimised.
set_source_files_properties(policy_file.cc policy_writer.cc PROPERTIES COMPILE_OPTIONS -O0)

cheri_jni_tests(policy_test cheri_policy)

# libFuzzer programs, built on request: `ninja options_fuzz policy_file_fuzz`.
cheri_jni_sources(sources)
add_library(cheri_policy_instrumented STATIC EXCLUDE_FROM_ALL ${sources} ../support/text.cc)
target_compile_options(cheri_policy_instrumented PUBLIC -O1 -fsanitize=fuzzer-no-link,address,undefined
                                                        -fno-sanitize-recover=all)
foreach(name options_fuzz policy_file_fuzz)
  add_executable(${name} EXCLUDE_FROM_ALL ${name}.cc)
  target_link_libraries(${name} PRIVATE cheri_policy_instrumented -fsanitize=fuzzer,address,undefined)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/tests/bin")
endforeach()
