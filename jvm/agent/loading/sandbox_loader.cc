#include "jvm/agent/loading/sandbox_loader.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <functional>
#include <string_view>
#include <vector>

#include "jvm/agent/dispatch/delegate.h"
#include "jvm/agent/lifecycle/memory_guard.h"
#include "jvm/agent/lifecycle/reclaim.h"
#include "jvm/agent/lifecycle/scanner.h"
#include "jvm/agent/lifecycle/watchdog.h"
#include "jvm/agent/loading/library_names.h"
#include "jvm/agent/loading/own_files.h"
#include "jvm/agent/reporting/java_calls.h"
#include "jvm/jdk/introspection.h"
#include "jvm/jdk/library_loading.h"
#include "libcheri-jni/binary/environment/temporary_directory.h"
#include "libcheri-jni/binary/process/load.h"
#include "libcheri-jni/binary/translated/load.h"
#include "libcheri-jni/capability/load.h"
#include "libcheri-jni/setup_failure.h"
#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/support/once.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/files/paths.h"

namespace cheri_jni::agent {
namespace {

constexpr std::string_view kResourceFolder = "META-INF/cheri-jni/";

std::vector<std::string> search_directories(const Domain& domain) {
  const std::vector<std::string>& given = domain.configuration->search_path();
  return given.empty() ? library_directories() : given;
}

std::array<std::string, 2> file_names(const std::string& name) {
  if (name.empty() || name.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
    throw SetupError("a sandbox class's name may not be empty or contain a slash. Give its directory with path=.");
  }
  return {name + ".sandbox", "lib" + name + ".so"};
}

// A Java exception stays pending, and becomes the cause.
std::optional<std::string> read_resource(JNIEnv* env, jclass user, const std::string& resource) {
  const LocalFrame frame(env);
  const auto call = [&](jobject receiver, const char* method, const char* descriptor, auto... arguments) {
    jmethodID id =
        env->ExceptionCheck() ? nullptr : env->GetMethodID(env->GetObjectClass(receiver), method, descriptor);
    jobject result = id == nullptr ? nullptr : env->CallObjectMethod(receiver, id, arguments...);
    if (env->ExceptionCheck()) {
      throw SetupError(text("cannot read the resource ", resource));
    }
    return result;
  };
  jobject stream =
      call(user, "getResourceAsStream", "(Ljava/lang/String;)Ljava/io/InputStream;", to_string(env, '/' + resource));
  if (stream == nullptr) {
    return std::nullopt;
  }
  std::string bytes = from_bytes(env, static_cast<jbyteArray>(call(stream, "readAllBytes", "()[B")));
  env->CallVoidMethod(stream, env->GetMethodID(env->GetObjectClass(stream), "close", "()V"));
  take_exception(env);  // All has been read.
  return bytes;
}

std::unique_ptr<SandboxClass> open_binary(const std::shared_ptr<const binary::LibraryFile>& file,
                                          Authority& authority) {
  static Once once;
  once.run([] { binary::TemporaryRoot::set_last_resort(jdk::system_property("java.io.tmpdir", "")); });
  return authority.policy().isolation == Isolation::kTranslated
             ? binary::translated::load(file, own_file("cheri-jni-guest"), authority)
             : binary::process::load(file, own_file("cheri-jni-host"), authority);
}

std::unique_ptr<SandboxClass> open_sandbox_class(const std::string& path, Authority& authority) {
  return path.ends_with(".sandbox") ? capability::load(path, authority)
                                    : open_binary(binary::LibraryFile::open(path), authority);
}

// It is unpacked into memory, as there may be no directory that can be written and run from.
std::unique_ptr<SandboxClass> open_resource(const std::string& name, std::string_view bytes, Authority& authority) {
  const Descriptor file(memfd_create("cheri-jni-resource", MFD_CLOEXEC));
  if (!file.is_open() || !std::cmp_equal(write(file.get(), bytes.data(), bytes.size()), bytes.size())) {
    fail_setup(text("cannot unpack ", name));
  }
  const std::string alias = system_calls::alias_of(file.get());
  if (name.ends_with(".sandbox")) {
    return capability::load(alias, authority);
  }
  Descriptor read_only(open(alias.c_str(), O_RDONLY | O_CLOEXEC));
  return open_binary(std::make_shared<binary::LibraryFile>('/' + name, std::move(read_only)), authority);
}

std::unique_ptr<SandboxClass> open_annotated_class(JNIEnv* env, jclass user, Sandbox& sandbox) {
  Authority& authority = sandbox.authority;
  const std::string& name = sandbox.policy().name;
  if (const std::optional<std::string> path = find_on_search_path(sandbox.domain, name)) {
    return open_sandbox_class(*path, authority);
  }
  const std::array<std::string, 2> files = file_names(name);
  for (const std::string& file : files) {
    if (const std::optional<std::string> bytes = read_resource(env, user, text(kResourceFolder, file))) {
      return open_resource(text(kResourceFolder, file), *bytes, authority);
    }
  }
  std::string places;
  for (const std::string& directory : search_directories(sandbox.domain)) {
    places += directory + ", ";
  }
  throw SetupError(text("there is no ", files[0], " or ", files[1], " in ", places, "or the class path's ",
                        kResourceFolder, ". Add its directory with path=."));
}

// With no lock held, as `open` may run Java code. If threads race, all but one copy are dropped unused.
std::shared_ptr<Code> load_code(JNIEnv* env, Sandbox& sandbox,
                                const std::function<std::unique_ptr<SandboxClass>()>& open) {
  enforce_timeout(sandbox.policy().limits.timeout);
  guard_memory(sandbox.policy());
  auto code = std::make_shared<Code>();
  code->delegate = make_delegate(sandbox);
  code->sandbox_class = retry_after_shortage(env, open);
  code->library = boundary::Library::create(*code->sandbox_class, sandbox.authority, *code->delegate);
  return code;
}

}  // namespace

std::optional<std::string> find_on_search_path(const Domain& domain, const std::string& name) {
  const std::vector<std::string> directories = search_directories(domain);
  for (const std::string& file : file_names(name)) {
    for (const std::string& directory : directories) {
      if (std::string path = text(directory, '/', file); access(path.c_str(), F_OK) == 0) {
        return path;
      }
    }
  }
  return std::nullopt;
}

void load_annotated_sandbox(JNIEnv* env, Sandbox& sandbox, jclass user) {
  if (!sandbox.code.is_loaded() && !sandbox.domain.has_ended) {
    prepare_to_load(env);
    const auto open = [&] { return open_annotated_class(env, user, sandbox); };
    sandbox.code.set(env, load_code(env, sandbox, open), nullptr);
  }
}

void load_jdk_sandbox(JNIEnv* env, Sandbox& sandbox, const std::string& path) {
  if (sandbox.code.is_loaded()) {
    return;
  }
  prepare_to_load(env);
  const auto stand_in = open_library_file(env, own_file("libcheri-jni-java.so"));
  const std::shared_ptr<Code> code = load_code(env, sandbox, [&] { return open_binary(stand_in, sandbox.authority); });
  for (const std::string& each : {own_file("libcheri-jni-awt.so"), path}) {
    const auto file = open_library_file(env, each);
    code->sandbox_class->add_library(file);
    sandbox.restarts.set_up.record_load(file->path());
  }
  sandbox.code.set(env, code, nullptr);
}

void prepare_to_load(JNIEnv* env) {
  boundary::prepare(env);
  start_scanner();
  reclaim_before_loading(env);
}

std::shared_ptr<const binary::LibraryFile> open_library_file(JNIEnv* env, const std::string& path) {
  return retry_after_shortage(env, [&] { return binary::LibraryFile::open(path); });
}

void load_binary_sandbox(JNIEnv* env, Sandbox& sandbox, const std::shared_ptr<const binary::LibraryFile>& file) {
  const std::shared_ptr<Code> code = load_code(env, sandbox, [&] { return open_binary(file, sandbox.authority); });
  const LocalFrame frame(env);
  sandbox.code.set(env, code, jdk::library_owner(env));
}

void load_capability_sandbox(JNIEnv* env, Sandbox& sandbox, const std::string& path) {
  const std::shared_ptr<Code> code = load_code(env, sandbox, [&] { return capability::load(path, sandbox.authority); });
  const LocalFrame frame(env);
  sandbox.code.set(env, code, jdk::library_owner(env));
}

}  // namespace cheri_jni::agent
