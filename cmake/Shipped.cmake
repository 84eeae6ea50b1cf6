# How the programs of an installation are linked, so that they need no library of the machine's but glibc. With
# CHERI_JNI_GLIBC, they need only that glibc's version. The objects are the same either way, and the tests link them too.

# Only the shipped programs of `directory` and below, which are those that go into bin/ or lib/.
function(cheri_jni_link_shipped directory)
  get_property(targets DIRECTORY "${directory}" PROPERTY BUILDSYSTEM_TARGETS)
  # The compiler shares LLVM's libstdc++, and runs only where LLVM does.
  list(REMOVE_ITEM targets cheri-jni-cc)
  foreach(target IN LISTS targets)
    foreach(kind RUNTIME LIBRARY)
      get_target_property(output ${target} ${kind}_OUTPUT_DIRECTORY)
      cmake_path(IS_PREFIX CHERI_JNI_LIB "${output}" is_in_lib)
      if(is_in_lib OR output STREQUAL CHERI_JNI_BIN)
        target_link_libraries(${target} PRIVATE cheri_shipped)
      endif()
    endforeach()
  endforeach()
  get_property(children DIRECTORY "${directory}" PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    cheri_jni_link_shipped("${child}")
  endforeach()
endfunction()

add_library(cheri_shipped INTERFACE)
target_link_options(cheri_shipped INTERFACE $<$<LINK_LANGUAGE:CXX>:-static-libstdc++> -static-libgcc LINKER:--gc-sections,-z,defs)
# A JVM's process may hold any libstdc++ or libseccomp, so a library neither exports its copies nor binds to those.
set(is_library "$<STREQUAL:$<TARGET_PROPERTY:TYPE>,SHARED_LIBRARY>")
target_link_options(cheri_shipped INTERFACE "$<${is_library}:LINKER:--exclude-libs,ALL>"
                    "$<${is_library}:LINKER:--version-script,${CMAKE_CURRENT_LIST_DIR}/no_cxx_exports.map>")

if(CHERI_JNI_GLIBC)
  # An undefined symbol here is a function that is newer than 2.28. Do without it, or add it to libcheri-jni/old_glibc.
  target_link_options(cheri_shipped INTERFACE ${CHERI_JNI_GLIBC_OPTIONS} LINKER:--exclude-libs,libcheri_old_glibc.a)
  # These were apart from libc then. A sandboxed library may count on finding them loaded, as they are in a JVM.
  target_link_libraries(cheri_shipped INTERFACE cheri_old_glibc pthread dl rt)
endif()

cheri_jni_link_shipped("${PROJECT_SOURCE_DIR}")
