# Code that leaves out a check must not compile. Each file marks the errors that it expects, beside the form that works.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
foreach(source IN LISTS sources)
  get_filename_component(area "${source}" NAME_WE)
  add_test(NAME compile_fail_${area}
           COMMAND "${CMAKE_CXX_COMPILER}" -std=c++20 ${CHERI_JNI_WARNINGS} -Wno-unused -Wunused-result -ferror-limit=0
                   -fsyntax-only -Xclang -verify -Xclang -verify-ignore-unexpected=note "-I${PROJECT_SOURCE_DIR}"
                   -isystem "${CHERI_JNI_JDK}/include" -isystem "${CHERI_JNI_JDK}/include/linux" "${source}")
endforeach()
