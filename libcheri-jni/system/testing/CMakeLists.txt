# The tests that both kinds of sandbox must pass. The program that links them defines TestSandbox::create.
add_library(cheri_system_shared_tests OBJECT EXCLUDE_FROM_ALL descriptors_test.cc granted_calls_test.cc
                                                              granted_paths_test.cc path_guards_test.cc sandbox.cc
                                                              sockets_test.cc)
target_link_libraries(cheri_system_shared_tests PUBLIC GTest::gmock cheri_system)
target_compile_options(cheri_system_shared_tests PRIVATE -O0)
