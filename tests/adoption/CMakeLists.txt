# Installing, the commands, the examples and the manual's own commands, all tested from outside as a user meets them.
add_dependencies(test_programs maven_repository)
file(GLOB suites CONFIGURE_DEPENDS test_*.py)
foreach(suite IN LISTS suites)
  get_filename_component(name "${suite}" NAME_WE)
  string(REPLACE test_ adoption_ test "${name}")
  add_test(NAME ${test} COMMAND python3 -B -m unittest ${name} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(${test} PROPERTIES ENVIRONMENT "CHERI_JNI_BUILD=${CMAKE_BINARY_DIR}")
endforeach()
