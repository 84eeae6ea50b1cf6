# What stands in for libjava and libawt in the sandbox of one of the JDK's own libraries. Nothing in it is trusted. Each
# has its original's soname, so the loader takes that to be loaded already.
add_library(jdk_java SHARED helpers.c imports.c jpeg_rows.c)
add_library(jdk_awt SHARED awt.c)
foreach(name java awt)
  target_link_libraries(jdk_${name} PRIVATE jni_headers ${CMAKE_DL_LIBS})
  target_link_options(jdk_${name} PRIVATE LINKER:-soname,lib${name}.so)
  set_target_properties(jdk_${name} PROPERTIES OUTPUT_NAME cheri-jni-${name} NO_SONAME ON
                                               LIBRARY_OUTPUT_DIRECTORY "${CHERI_JNI_LIB}")
endforeach()
add_custom_target(jdk_stand_ins DEPENDS jdk_java jdk_awt)
