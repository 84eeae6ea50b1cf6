// Where the JVM enters a native method of one of the JDK's own libraries, whatever its signature.
#include "libcheri-jni/arch/x86_64/macros.S"

function cheri_jni_jdk_entry
  dispatch_to cheri_jni_dispatch_jdk
end cheri_jni_jdk_entry
