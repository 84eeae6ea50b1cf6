#include "jvm/agent/loading/library_names.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "jvm/agent/reporting/java_calls.h"
#include "jvm/jdk/introspection.h"
#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/binary/elf/elf_file.h"
#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

constexpr int kMostCallers = 64;

std::string last_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

// The links to a library that are beside it or on java.library.path. The JDK resolves links before it loads, so a
// user's libfoo.so arrives as libfoo.so.1.2.3.
std::vector<std::string> names_of_links_to(const std::string& library) {
  std::vector<std::string> directories = library_directories();
  directories.push_back(std::filesystem::path(library).parent_path());
  std::vector<std::string> names;
  for (const std::string& directory : directories) {
    std::error_code error;
    for (std::filesystem::directory_iterator entry(directory, error), end; entry != end; entry.increment(error)) {
      if (entry->is_symlink(error) && std::filesystem::equivalent(entry->path(), library, error)) {
        names.push_back(entry->path().filename());
      }
    }
  }
  std::ranges::sort(names);
  return names;
}

jobjectArray calling_classes(JNIEnv* env) {
  const std::vector<jmethodID> methods = jdk::callers(kMostCallers);
  jclass type = env->FindClass("java/lang/Class");
  jobjectArray classes =
      type == nullptr ? nullptr : env->NewObjectArray(static_cast<jsize>(methods.size()), type, nullptr);
  for (jsize index = 0; classes != nullptr && index < static_cast<jsize>(methods.size()); ++index) {
    env->SetObjectArrayElement(classes, index, jdk::declaring_class(methods[index]));
  }
  return classes;
}

}  // namespace

std::vector<std::string> library_directories() {
  std::vector<std::string> directories;
  const std::string path = jdk::system_property("java.library.path");
  for (std::size_t start = 0; start <= path.size();) {
    const std::size_t end = std::min(path.find(':', start), path.size());
    directories.push_back(end == start ? "." : path.substr(start, end - start));
    start = end + 1;
  }
  return directories;
}

LibraryNames names_on_disk(const std::string& path) {
  LibraryNames names = {last_name(path)};
  // The dynamic loader searches for a name with no slash, so that is not a file of the working directory.
  if (path.find('/') == std::string::npos) {
    return names;
  }
  std::error_code error;
  if (std::filesystem::is_symlink(path, error)) {
    names.push_back(std::filesystem::weakly_canonical(path, error).filename());
  }
  std::ranges::copy(names_of_links_to(path), std::back_inserter(names));
  // Some builds put their output's whole path there.
  names.push_back(last_name(elf::read_linkage(path).value_or(elf::Linkage()).soname));
  std::erase(names, "");
  return names;
}

PackedNames names_in_jars(JNIEnv* env, const std::string& path) {
  if (path.find('/') == std::string::npos || access(path.c_str(), R_OK) != 0) {
    return {};
  }
  const LocalFrame frame(env, 2 * kMostCallers);
  static jclass origin = find_api_class(env, "org.cherijni.LibraryOrigin");
  jmethodID names_of = env->GetStaticMethodID(origin, "namesOf", "([B[Ljava/lang/Class;)[B");
  jobjectArray classes = names_of == nullptr ? nullptr : calling_classes(env);
  jbyteArray file = to_bytes(env, path);
  jobject found = file == nullptr ? nullptr : env->CallStaticObjectMethod(origin, names_of, file, classes);
  if (jthrowable thrown = take_exception(env)) {
    throw SetupError(text("cannot tell whether it belongs in a sandbox, as the search for its name in the jars threw ",
                          describe_exception(env, thrown)));
  }
  PackedNames names;
  LibraryNames* list = &names.own;
  std::istringstream joined(from_bytes(env, static_cast<jbyteArray>(found)));
  for (std::string name; std::getline(joined, name, '/');) {
    if (name.empty()) {
      list = &names.neighbours;
    } else {
      list->push_back(name);
    }
  }
  return names;
}

}  // namespace cheri_jni::agent
