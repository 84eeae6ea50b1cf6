# For the host program of process sandboxes, which links no C++.
add_library(cheri_confine STATIC enter.c remove_tree.c)

find_library(SECCOMP_LIBRARY seccomp REQUIRED)
cheri_jni_library(cheri_confinement cheri_confine cheri_system ${SECCOMP_LIBRARY})
