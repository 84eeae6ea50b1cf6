add_library(cheri_fork_server_protocol STATIC fork_server/protocol.c turns.c)
add_library(cheri_fork_server STATIC fork_server/new_instance.c fork_server/usage.c fork_server/main.c)
target_compile_definitions(cheri_fork_server_protocol PUBLIC $<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>)
target_link_libraries(cheri_fork_server PUBLIC cheri_fork_server_protocol cheri_confine cheri_remove_tree)

cheri_jni_library(cheri_process cheri_fork_server_protocol cheri_confinement cheri_elf cheri_session)

cheri_jni_tests(process_test cheri_process cheri_translated cheri_policy)
if(NOT CHERI_JNI_RUNTIME_ONLY)
  add_subdirectory(test_libraries)
  add_dependencies(process_test cheri-jni-host cheri-jni-guest process_test_libraries)
endif()

# The same tests hold for translated sandboxes, but for those about processes, channels and exact places.
# translated/escape_test.cc has the hostile uses of loans in place.
set(only_for_processes
    HostilePeer.* InPlace.AFreed* InPlace.AReadOnlyOneCannot* InPlace.ASlice* InPlace.ATruncated* InPlace.Revoking*
    Loading.* Locales.* OutsideSignals.* Shortcuts.* Calls.AnIdle* Calls.AThreadsChannel*
    Calls.LibraryThreadsBeyond* Libraries.AreNeverMapped* OneAddressSpace.KeepsTheJavaHalfs* OneAddressSpace.LetsGoOf*
    OneAddressSpace.LimitsTheJvms* OneAddressSpace.MapsOnly* Sessions.AKill* Sessions.AStopped* Sessions.RestartsLeave*
    Shadowing.ABlockedRead* Shadowing.AddressesComeRound* Shadowing.OnlyWhatIsInUse*)
list(JOIN only_for_processes ":" only_for_processes)
add_test(NAME process_test_translated COMMAND process_test --gtest_brief=1 "--gtest_filter=-${only_for_processes}")
set_tests_properties(process_test_translated PROPERTIES ENVIRONMENT TEST_TRANSLATED=1)
cheri_jni_without_thread_sanitizer(process_test_translated)

# The check of virtual tables needs a pipe, and one test uses up all descriptors.
if(CHERI_JNI_SANITIZERS MATCHES undefined)
  target_compile_options(cheri_process PRIVATE -fno-sanitize=vptr)
  target_compile_options(process_test PRIVATE -fno-sanitize=vptr)
endif()

# A script of one digit has the guest keep to the protocol, and ask for one operation again and again.
foreach(digit RANGE 8)
  string(REPEAT ${digit} 200 script)
  file(CONFIGURE OUTPUT script-${digit} CONTENT ${script})
  list(APPEND scripts "${CMAKE_CURRENT_BINARY_DIR}/script-${digit}")
endforeach()
cheri_jni_fuzzer(channel_fuzz RUNS 1500 SEEDS ${scripts} LIBRARIES cheri_process cheri_policy)
