// jdk_entry.S needs only the numbers that all assembly gets.
#include "libcheri-jni/arch/assembly_constants.h"

CHERI_JNI_ASSEMBLY_CONSTANTS {}
