// What a library is, and whose: its profile, its class loader and its Java half.
#pragma once

#include <jni.h>

#include <set>
#include <string>

#include "jvm/agent/half/halves.h"
#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/binary/libraries/library_file.h"
#include "libcheri-jni/policy/configuration.h"
#include "libcheri-jni/policy/profile.h"

namespace cheri_jni::agent {

struct LibraryIdentity {
  const Profile* profile = nullptr;

  // Any file can imitate a library's content, which earns it the profile's harmless grants and nothing more. These two
  // say that Java vouches for it: by the name that it gave the file, or by loading it from the profile's own classes.
  bool is_named_as_profile = false;
  bool is_loaded_by_profile = false;

  bool has_jni_functions = true;  // Or Java may call it through the foreign-function API.
  GlobalReference loader;         // Weak. None for the boot loader.
  Halves halves;                  // The classes that may hold its addresses.
  std::string half;  // Within a loader, the same for libraries that share a Java half. Empty if it has none.

  // The named packages of the classes that it has functions for. Any file can claim these.
  std::set<std::string> packages;
};

// While the JDK is loading the file, for which the policy gave the name `matched`. May run Java code.
LibraryIdentity identify_library(JNIEnv* env, Configuration& configuration, const std::string& matched,
                                 const binary::LibraryFile& file);

}  // namespace cheri_jni::agent
