// Something that a sandbox asks for, in the policy's terms.
#pragma once

#include <cstdint>
#include <string>

namespace cheri_jni {

// The target of a request to read the JVM's standard input. Only a grant of this very name covers it.
inline constexpr const char* kStandardInputPath = "/dev/stdin";

struct Request {
  // Java sees these as SandboxRequest.Kind, in the same order.
  enum class Kind : std::uint8_t {
    kSystemCall,       // Its name.
    kReadPath,         // An absolute path.
    kWritePath,        //
    kReadDescriptor,   // The sandbox's number for it.
    kWriteDescriptor,  //
    kConnect,          // ADDRESS:PORT
    kListen,           //
    kJavaMember,       // As "java.lang.System.getenv"; a constructor is "<init>".
  };

  Kind kind;
  std::string target;

  // For a path, when the call neither reads a file nor changes anything: access(2), listing a directory, or deleting
  // what is not there. A `look` grant of the path would then do.
  bool look_suffices = false;
};

}  // namespace cheri_jni
