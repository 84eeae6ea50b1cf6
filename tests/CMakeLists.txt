# Each folder with a CMakeLists.txt adds its own tests.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
if(NOT CHERI_JNI_RUNTIME_ONLY)
  foreach(suite IN LISTS suites)
    get_filename_component(directory "${suite}" DIRECTORY)
    add_subdirectory("${directory}")
  endforeach()
endif()
