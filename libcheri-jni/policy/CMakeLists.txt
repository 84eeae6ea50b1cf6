cheri_jni_library(cheri_policy cheri_support)
# Only start-up reads a policy, and toml++ takes three times as long to compile when optimised.
set_source_files_properties(policy_file.cc policy_writer.cc profile.cc PROPERTIES COMPILE_OPTIONS -O0)

# The profiles are built in, so that nothing at run time can change what they grant.
foreach(folder profiles profiles/jdk)
  file(GLOB profiles CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${folder}/*.toml")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${profiles})
  set(entries "")
  foreach(profile IN LISTS profiles)
    get_filename_component(name "${profile}" NAME_WLE)
    file(READ "${profile}" toml)
    string(REGEX REPLACE "(^|\n)#[^\n]*" "" toml "${toml}")
    string(APPEND entries "{\"${name}\", R\"toml(${toml})toml\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${folder}.inc CONTENT "@entries@" @ONLY)
endforeach()
target_include_directories(cheri_policy PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")

cheri_jni_tests(policy_test cheri_policy)

cheri_jni_fuzzer(options_fuzz LIBRARIES cheri_policy)
cheri_jni_fuzzer(policy_file_fuzz SEEDS version-1.toml LIBRARIES cheri_policy)
