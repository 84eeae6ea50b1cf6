# A fixed sample of each outside suite. `make conformance` runs them whole.
function(conformance_sample suite)
  add_test(NAME conformance_${suite} COMMAND python3 -B "${CMAKE_CURRENT_SOURCE_DIR}/${suite}.py" ${ARGN})
  set_tests_properties(conformance_${suite} PROPERTIES ENVIRONMENT "BUILD=${CMAKE_BINARY_DIR}")
endfunction()

conformance_sample(torture --every 25)
conformance_sample(csmith --count 5)
conformance_sample(libraries stb_image)
