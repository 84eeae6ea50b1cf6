# What runs a program in a translated sandbox.
add_library(program_main STATIC EXCLUDE_FROM_ALL program_main.c Program.class)
add_custom_command(OUTPUT Program.class DEPENDS Program.java VERBATIM
  COMMAND "${CHERI_JNI_JDK}/bin/javac" -J-XX:TieredStopAtLevel=1 --release 17 -Xlint:all -Werror -d . "${CMAKE_CURRENT_SOURCE_DIR}/Program.java")
add_dependencies(test_programs program_main)

# A fixed sample of each outside suite. `make conformance` runs them whole.
function(conformance_sample name suite)
  add_test(NAME conformance_${name} COMMAND python3 -B "${CMAKE_CURRENT_SOURCE_DIR}/${suite}.py" ${ARGN})
  set_tests_properties(conformance_${name} PROPERTIES ENVIRONMENT "BUILD=${CMAKE_BINARY_DIR}")
endfunction()

conformance_sample(torture torture --every 25)
conformance_sample(csmith csmith --count 5)
conformance_sample(libraries libraries stb_image)
conformance_sample(translated_torture torture --translated --every 100)
conformance_sample(translated_csmith csmith --translated --count 2)
