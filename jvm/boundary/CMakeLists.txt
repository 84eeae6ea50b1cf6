# Each folder may include only those after it. docs/jni.md says what they hold.
set(folders entry functions borrow checks call resources access handles classes)

list(TRANSFORM folders APPEND "/*.cc" OUTPUT_VARIABLE patterns)
file(GLOB sources CONFIGURE_DEPENDS ${patterns})
list(FILTER sources EXCLUDE REGEX "_(test|fuzz)\\.cc$")
add_library(cheri_boundary STATIC ${sources})
target_link_libraries(cheri_boundary PUBLIC cheri_jdk cheri_loans cheri_system)
# One unit builds several times faster, and lets a JNI function's checks be inlined into it.
cheri_jni_one_unit(cheri_boundary)

cheri_jni_tests(boundary_test cheri_boundary)
file(GLOB tests CONFIGURE_DEPENDS */*_test.cc)
target_sources(boundary_test PRIVATE ${tests})
