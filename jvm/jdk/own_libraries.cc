#include "jvm/jdk/own_libraries.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <string>

#include "jvm/jdk/classes.h"
#include "jvm/jdk/introspection.h"
#include "jvm/jdk/jni_support.h"

namespace cheri_jni::jdk {
namespace {

// A loader's frame is a dozen away when it checks a signed jar.
constexpr int kClassPathDepth = 40;

// None of these runs the application's code but to load a class, unlike a loader's other methods.
constexpr auto kLoadersMethods =
    std::to_array<std::string_view>({"loadClass", "findClass", "defineClass", "getResource", "getResources",
                                     "getResourceAsStream", "findResource", "findResources"});

// How the names start of the other methods that read the class path.
constexpr auto kClassPathReaders = std::to_array<std::string_view>(
    {"jdk/internal/loader/URLClassPath", "jdk/internal/loader/BuiltinClassLoader.find", "sun/launcher/LauncherHelper.",
     "java/util/ServiceLoader$LazyClassPathLookupIterator.parse", "org/cherijni/LibraryOrigin.",
     "java/cherijni/CodeSources."});

// Whose work it is that a method on the stack shows.
enum class Reader { kUnknown, kClassLoader, kApplication };

Reader reader_in(JNIEnv* env, jmethodID method) {
  const LocalFrame frame(env);
  jclass type = declaring_class(method);
  const std::string name = name_of(method).name;
  const std::string full_name = text(class_name(type), '.', name);
  if (std::ranges::any_of(kClassPathReaders, [&](std::string_view start) { return full_name.starts_with(start); })) {
    return Reader::kClassLoader;
  }
  // A loader that uses Class.forName initialises the class, which may then do anything.
  if (name == "<clinit>" && loader_of(env, type)) {
    return Reader::kApplication;
  }
  if (std::ranges::count(kLoadersMethods, name) == 0) {
    return Reader::kUnknown;
  }
  while (type != nullptr && class_name(type) != "java/lang/ClassLoader") {
    type = env->GetSuperclass(type);
  }
  return type != nullptr ? Reader::kClassLoader : Reader::kUnknown;
}

// Until then only the JDK's code has run, and has read only the module path.
bool is_starting(const abi::Arguments& /*arguments*/) {
  const jvmtiPhase now = phase();
  return now != JVMTI_PHASE_LIVE && now != JVMTI_PHASE_DEAD;
}

// A ZipFile uses its inflaters for no other archive. Anyone else's are decided in Zip.java, for each stream anew.
bool is_inflater_for_class_path(const abi::Arguments& arguments) {
  if (is_starting(arguments)) {
    return true;
  }
  auto* env = reinterpret_cast<JNIEnv*>(arguments.integers[0]);
  const std::vector<jmethodID> stack = callers(3);  // This native method, Inflater's constructor, and its caller.
  return stack.size() == 3 && declaring_class_name(env, stack[2]).starts_with("java/util/zip/ZipFile$") &&
         is_reading_class_path(env);
}

// Handles are negative.
bool has_stream_in_jvm(const abi::Arguments& arguments) { return static_cast<jlong>(arguments.integers[2]) > 0; }

bool always(const abi::Arguments& /*arguments*/) { return true; }

}  // namespace

OwnCallTest own_call_test(std::string_view symbol) {
  constexpr std::string_view kZip = "Java_java_util_zip_";
  if (!symbol.starts_with(kZip)) {
    return nullptr;
  }
  const std::string_view name = symbol.substr(kZip.size());
  // To add one byte to a checksum is arithmetic on two numbers.
  if (name == "Inflater_initIDs" || name == "Adler32_update" || name == "CRC32_update") {
    return always;
  }
  if (name == "Inflater_init") {
    return is_inflater_for_class_path;
  }
  return name.starts_with("Inflater_") ? has_stream_in_jvm : nullptr;
}

bool is_reading_class_path(JNIEnv* env) {
  static std::array<std::atomic<jmethodID>, 4093> show_nothing;  // The JVM gives no ID to a second method.
  for (jmethodID method : callers(kClassPathDepth)) {
    std::atomic<jmethodID>& slot = show_nothing[reinterpret_cast<std::uintptr_t>(method) % show_nothing.size()];
    if (slot.load(std::memory_order_relaxed) == method) {
      continue;
    }
    if (const Reader reader = reader_in(env, method); reader != Reader::kUnknown) {
      return reader == Reader::kClassLoader;
    }
    slot.store(method, std::memory_order_relaxed);
  }
  return false;
}

// From JDK 22, text is shaped through the foreign-function API unless this is set.
void prefer_jni(JNIEnv* env, std::string_view library) {
  if (library != "libfontmanager.so" || release() < 22) {
    return;
  }
  const LocalFrame frame(env);
  const auto checked = [&](auto result) { return check_exception(env), result; };
  jclass system = checked(env->FindClass("java/lang/System"));
  jmethodID set = checked(
      env->GetStaticMethodID(system, "setProperty", "(Ljava/lang/String;Ljava/lang/String;)Ljava/lang/String;"));
  jstring key = checked(env->NewStringUTF("sun.font.layout.ffm"));
  checked(env->CallStaticObjectMethod(system, set, key, checked(env->NewStringUTF("false"))));
}

}  // namespace cheri_jni::jdk
