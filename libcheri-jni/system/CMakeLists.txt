# Each folder includes only those before it: core, files, io, descriptors, and then this one.
file(GLOB parts CONFIGURE_DEPENDS core/*.cc files/*.cc io/*.cc descriptors/*.cc)
find_library(SECCOMP_ARCHIVE libseccomp.a REQUIRED)
cheri_jni_library(cheri_system cheri_support ${SECCOMP_ARCHIVE})
target_sources(cheri_system PRIVATE ${parts})

add_subdirectory(testing)
cheri_jni_tests(system_test cheri_system cheri_system_shared_tests)
