#include "jvm/jdk/class_archives.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <vector>

#include "jvm/jdk/classes.h"
#include "jvm/jdk/hotspot.h"
#include "jvm/jdk/introspection.h"

namespace cheri_jni::jdk {
namespace {

// What comes before each entry of a zip file.
struct [[gnu::packed]] EntryHeader {
  std::array<char, 4> signature;
  std::uint16_t version, flags, compression, time, date;
  std::uint32_t checksum, stored_size, size;
  std::uint16_t name_size, extra_size;
};

std::string contents_of(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::vector<std::string_view> class_files_in(std::string_view jar) {
  std::vector<std::string_view> files;
  for (EntryHeader header{}; jar.starts_with("PK\3\4") && jar.size() >= sizeof header;) {
    std::memcpy(&header, jar.data(), sizeof header);
    const std::string_view name = jar.substr(sizeof header, header.name_size);
    jar = jar.substr(sizeof header + header.name_size + header.extra_size);
    if (name.ends_with(".class")) {
      files.push_back(jar.substr(0, header.size));
    }
    jar = jar.substr(header.stored_size);
  }
  return files;
}

// The boot loader knows only the packages of its path, and Class.getPackage would give null for any other.
void define_boot_package(JNIEnv* env, const char* name) {
  const LocalFrame frame(env);
  jclass loaders = env->FindClass("jdk/internal/loader/ClassLoaders");
  jmethodID find = loaders == nullptr
                       ? nullptr
                       : env->GetStaticMethodID(loaders, "bootLoader", "()Ljdk/internal/loader/BuiltinClassLoader;");
  jobject loader = find == nullptr ? nullptr : env->CallStaticObjectMethod(loaders, find);
  if (!env->ExceptionCheck()) {
    constexpr const char* kText = "Ljava/lang/String;";
    const std::string descriptor =
        text('(', kText, kText, kText, kText, kText, kText, kText, "Ljava/net/URL;)Ljava/lang/Package;");
    std::array<jvalue, 8> arguments;
    arguments.fill({.l = nullptr});
    arguments[0].l = env->NewStringUTF(name);
    env->CallObjectMethodA(loader, env->GetMethodID(env->GetObjectClass(loader), "definePackage", descriptor.c_str()),
                           arguments.data());
  }
  env->ExceptionClear();
}

// This JVM's own, which decide whether an archive fits, but none that would run code, write a log or name an archive.
std::vector<std::string> options_for_writing(JNIEnv* env) {
  constexpr std::string_view kLeftOut[] = {"-agent",   "-javaagent", "-Xrun",      "-Xlog",          "-verbose",
                                           "-Xshare:", "-XX:Start",  "-XX:Shared", "-XX:DumpLoaded", "-XX:Flags"};
  jclass machine = find_class(env, "jdk.internal.misc.VM");
  jmethodID method = env->GetStaticMethodID(machine, "getRuntimeArguments", "()[Ljava/lang/String;");
  check_exception(env);
  auto* all = static_cast<jobjectArray>(env->CallStaticObjectMethod(machine, method));
  check_exception(env);
  std::vector<std::string> options;
  for (jsize index = 0; all != nullptr && index < env->GetArrayLength(all); ++index) {
    std::string option = to_modified_utf8(env, LocalReference(env, env->GetObjectArrayElement(all, index)).get());
    if (std::ranges::none_of(kLeftOut, [&](std::string_view prefix) { return option.starts_with(prefix); })) {
      options.push_back(std::move(option));
    }
  }
  return options;
}

// Its standard output is the application's, so it gets none. Nor any variable, which could hold the agent's flag.
// Says whether it succeeded.
bool run_quietly(std::vector<std::string> command) {
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& each) { return each.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  int status = -1;
  if (pid_t child = 0; posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), &arguments.back()) == 0) {
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  }
  posix_spawn_file_actions_destroy(&actions);
  return status == 0;
}

}  // namespace

bool has_own_class_archive() {
  // HotSpot may change these flags later.
  static const bool kHasOne =
      std::ranges::any_of(std::array{"SharedArchiveFile", "AOTCache", "AOTCacheOutput", "AOTConfiguration"},
                          [](const char* flag) { return !read_text_flag(flag).empty(); });
  return kHasOne;
}

// A class can be defined only after its superclass. Those that remain extend a class of a module that this JVM lacks,
// and could not be loaded from a path either.
void define_boot_classes(JNIEnv* env, const std::string& jar) {
  const std::string contents = contents_of(jar);
  std::vector<std::string_view> files = class_files_in(contents);
  const std::size_t all = files.size();
  const auto define = [env](std::string_view file) {
    const LocalReference type(env, env->DefineClass(nullptr, nullptr, reinterpret_cast<const jbyte*>(file.data()),
                                                    static_cast<jsize>(file.size())));
    env->ExceptionClear();
    return static_cast<bool>(type);
  };
  while (std::erase_if(files, define) != 0) {
  }
  if (files.size() == all) {
    throw SetupError(text("the installation is damaged: ", jar, " has no class that can be loaded"));
  }
  define_boot_package(env, "org.cherijni");
}

void write_class_archive(JNIEnv* env) {
  namespace fs = std::filesystem;
  const std::string archive = system_property("org.cherijni.archive", "");
  if (archive.empty() ||
      contents_of("/proc/self/maps").find(fs::weakly_canonical(archive).string() + '\n') != std::string::npos) {
    return;
  }
  const LocalFrame frame(env);
  const std::string draft = text(archive, '.', getpid());  // Other JVMs may be reading the archive, or writing it.
  std::vector<std::string> command = {system_property("java.home") + "/bin/java"};
  try {
    std::ranges::copy(options_for_writing(env), std::back_inserter(command));
  } catch (const JavaThrew&) {
    env->ExceptionClear();
    throw SetupError(text("cannot write ", archive, ": this JDK does not say what its options are"));
  }
  command.insert(command.end(), {"-Xshare:dump", "-XX:SharedClassListFile=" + read_text_flag("DumpLoadedClassList"),
                                 "-XX:SharedArchiveFile=" + draft, "-cp", system_property("java.class.path", "")});
  if (!run_quietly(std::move(command)) || rename(draft.c_str(), archive.c_str()) != 0) {
    unlink(draft.c_str());
    throw SetupError(
        text("cannot write ", archive, ". Its folder must be writable, and the class path must hold only jars."));
  }
}

}  // namespace cheri_jni::jdk
