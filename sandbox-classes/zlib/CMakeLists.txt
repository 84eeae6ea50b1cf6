# Debian has zlib's source only inside binutils'.
file(GLOB tarball /usr/src/binutils/binutils-*.tar.xz)
set(zlib "${CMAKE_BINARY_DIR}/third-party/zlib")
set(sources adler32.c crc32.c deflate.c inffast.c inflate.c inftrees.c trees.c zutil.c)
list(TRANSFORM sources PREPEND "${zlib}/")
file(MAKE_DIRECTORY "${zlib}")
add_custom_command(
  OUTPUT ${sources}
  COMMAND tar -x -m -f "${tarball}" -C "${zlib}" --strip-components=2 --wildcards "*/zlib/*.[ch]" --exclude "*/zlib/*/*"
  COMMENT "Unpacking zlib"
  VERBATIM)

# The plain library answers to PlainZlib's names as well.
foreach(method gzip gunzip)
  list(APPEND aliases
       "-Wl,--defsym=Java_org_cherijni_examples_PlainZlib_${method}=Java_org_cherijni_examples_Zlib_${method}")
endforeach()
cheri_jni_example(zlib SOURCES "${CMAKE_CURRENT_SOURCE_DIR}/gzip.c" ${sources}
                  OPTIONS "-I${zlib}" -Wno-deprecated-non-prototype PLAIN_OPTIONS ${aliases})

# The demonstration loads it under another name, or the agent would warn of an unconfined copy of the sandbox class.
set(plain "${CMAKE_BINARY_DIR}/examples/plain")
add_custom_command(OUTPUT "${plain}/libplainzlib.so" DEPENDS example_zlib "${plain}/libzlib.so"
                   COMMAND "${CMAKE_COMMAND}" -E copy "${plain}/libzlib.so" "${plain}/libplainzlib.so" VERBATIM)
add_custom_target(example_plainzlib ALL DEPENDS "${plain}/libplainzlib.so")
