add_subdirectory(support)
add_subdirectory(policy)
add_subdirectory(system)
add_subdirectory(confinement)
add_subdirectory(capability)
add_subdirectory(process)
add_subdirectory(runner)

cheri_jni_tests(fault_test)
