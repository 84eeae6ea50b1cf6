# For the fork server of process sandboxes, which links no C++.
add_library(cheri_confine STATIC enter.c)

cheri_jni_library(cheri_confinement cheri_confine cheri_environment)

add_subdirectory(testing)
cheri_jni_tests(confinement_test cheri_confinement cheri_system_shared_tests)
add_dependencies(confinement_test confinement_test_guest chain_top)
target_compile_definitions(confinement_test PRIVATE CHERI_JNI_TEST_GUESTS="${CMAKE_CURRENT_BINARY_DIR}/testing")

# As on Debian 12's kernel, where Landlock covers neither truncation, sockets nor signals.
add_test(NAME confinement_test_landlock_2 COMMAND confinement_test --gtest_brief=1)
set_tests_properties(confinement_test_landlock_2 PROPERTIES ENVIRONMENT TEST_LANDLOCK_ABI=2)

# One test starts threads until it is refused, which could starve other suites on a machine that allows few.
set_tests_properties(confinement_test confinement_test_landlock_2 PROPERTIES RUN_SERIAL ON)
