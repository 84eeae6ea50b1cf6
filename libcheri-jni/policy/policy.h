// What one sandbox class is granted, once options and policy files are merged.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace cheri_jni {

enum class ArrayMode : std::uint8_t { kAuto, kShared, kCopy };

// How an unchanged shared library is kept from the JVM.
enum class Isolation : std::uint8_t { kProcess, kTranslated };

struct Limits {
  std::chrono::nanoseconds timeout{0};             // Per call; zero for none.
  std::uint64_t memory = std::uint64_t{16} << 30;  // Per instance.
  std::uint64_t stack = std::uint64_t{8} << 20;    // Per thread.
  std::uint64_t references = 1 << 20;              // Global ones and loans per instance; local ones per call.
  std::uint64_t instances = 1 << 20;               // Per class.
};

struct Policy {
  std::string name;

  std::vector<std::string> libraries;  // Globs for the file names of libraries that run in this sandbox.
  std::vector<std::string> java_half;  // Packages and classes whose raw addresses are this sandbox's.
  std::string sandbox_file;            // If set, serves those libraries in place of their binaries.

  std::vector<std::string> read;  // Absolute paths. A directory includes all that is under it.
  std::vector<std::string> write;
  std::vector<std::string> look;         // Metadata alone: of the path, and of a directory's own entries.
  std::vector<std::string> named_paths;  // Every path in the configuration, whichever sandbox it is for. Not a grant.
  std::vector<std::string> connect;      // ADDRESS:PORT, perhaps after "tcp:" or "udp:"; either may be "*". Or @NAME.
  std::vector<std::string> listen;
  std::map<std::string, std::string> environment;
  std::vector<std::string> system_calls;

  std::vector<std::string> java_classes;  // Every member that the class declares.
  std::vector<std::string> java_members;  // As in Request::Kind::kJavaMember.
  bool strict = false;                    // Only those: nothing is allowed by default.

  Isolation isolation = Isolation::kProcess;
  ArrayMode arrays = ArrayMode::kAuto;
  bool sweep_references = false;  // Delete global references that the sandbox no longer mentions.
  bool log_sloppy_jni = false;    // Report uses of JNI that break its rules but are tolerated.
  Limits limits;
  bool has_default_memory = true;  // Then it also gives way when the JVM's control group is nearly full.
};

}  // namespace cheri_jni
