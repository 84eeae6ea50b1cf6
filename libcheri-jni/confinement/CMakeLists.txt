# For the host program of process sandboxes, which links no C++.
add_library(cheri_confine STATIC enter.c remove_tree.c)

add_library(cheri_confinement INTERFACE)
target_link_libraries(cheri_confinement INTERFACE cheri_confine)
