# What runs confined in the tests. A sanitizer's runtime would make system calls of its own.
add_compile_options(-fno-sanitize=all)
add_link_options(-fno-sanitize=all)

set(guest "${PROJECT_SOURCE_DIR}/sandbox-classes/process-guest")
add_executable(confinement_test_guest EXCLUDE_FROM_ALL test_guest.c ../enter.c "${guest}/descriptors.c" "${guest}/x86_64/raw_syscall.S"
                                                   "${guest}/direct_calls.c" "${guest}/trap_filter.c")
target_compile_definitions(confinement_test_guest PRIVATE _GNU_SOURCE=)

# libchain_top.so needs libchain_middle.so.1, a link to libchain_middle.so.1.0, which needs libchain_bottom.so and libm.
foreach(link top middle bottom)
  add_library(chain_${link} SHARED EXCLUDE_FROM_ALL library.c)
  set_target_properties(chain_${link} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "/nonexistent/lib:$ORIGIN")
endforeach()
set_target_properties(chain_middle PROPERTIES VERSION 1.0 SOVERSION 1)
target_compile_definitions(chain_top PRIVATE OWN=answer NEXT=middle)
target_compile_definitions(chain_middle PRIVATE OWN=middle NEXT=bottom)
target_compile_definitions(chain_bottom PRIVATE OWN=bottom)
# By file, or CMake passes -Wl,-rpath-link, which breaks on a comma in the build directory's name.
target_link_options(chain_top PRIVATE LINKER:--no-as-needed $<TARGET_LINKER_FILE:chain_middle>)
add_dependencies(chain_top chain_middle)
target_link_libraries(chain_middle PRIVATE chain_bottom m)
