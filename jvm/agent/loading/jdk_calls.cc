#include "jvm/agent/loading/jdk_calls.h"

#include <dlfcn.h>

#include <array>
#include <bit>
#include <cstdlib>

#include "jvm/agent/dispatch/scopes.h"
#include "jvm/agent/instance/bound_method.h"
#include "jvm/agent/instance/jni_names.h"
#include "jvm/agent/lifecycle/scanner.h"
#include "jvm/agent/loading/sandbox_loader.h"
#include "jvm/agent/reporting/exceptions.h"
#include "jvm/agent/reporting/java_calls.h"
#include "jvm/jdk/classes.h"

namespace cheri_jni::agent {

// The C++ side of a java.cherijni.jdk.Function. It is never freed.
struct JdkFunction {
  JdkLibrary& library;
  BoundMethod method;
  void* in_jvm;
  GlobalReference java;
  bool is_short = false;
};

namespace {

using boundary::Type;

// With the receiver. The JDK's longest list has 27.
constexpr std::size_t kMostArguments = 32;

// A short call has at most so many arguments of each kind, and gives no reference. Its references and then its numbers
// cross as arguments, since arrays would cost a dozen JNI calls for each 512 bytes that zlib reads.
constexpr std::size_t kShortReferences = 3;
constexpr std::size_t kShortNumbers = 7;
using ShortArguments = std::array<jvalue, kShortReferences + kShortNumbers>;

template <typename T>
T unless_thrown(JNIEnv* env, T result) {
  check_exception(env);
  return result;
}

// A failure becomes a pending exception.
template <typename Action>
auto for_adapter(JNIEnv* env, JdkLibrary& library, const Action& action) noexcept {
  decltype(action()) result{};
  try {
    result = action();
  } catch (const JavaThrew&) {  // NOLINT(bugprone-empty-catch)
  } catch (...) {
    throw_to_java(env, library.sandbox.name, current_fault());
  }
  flush_events(env);
  return result;
}

// The argument at `index` of a Call, where 0 is the receiver's.
template <typename Registers, typename Stack>
auto& word_at(const JdkFunction& function, Registers& registers, Stack* stack, std::size_t index) {
  using Place = boundary::DescribedMethod::Place;
  if (index == 0) {
    return registers.integers[1];
  }
  const Parameter& parameter = function.method.declaration().parameters[index - 1];
  return (parameter.place == Place::kStack             ? stack
          : parameter.place == Place::kIntegerRegister ? registers.integers
                                                       : registers.floats)[parameter.index];
}

Type type_at(const JdkFunction& function, std::size_t index) {
  return index == 0 ? Type::kObject : function.method.declaration().parameters[index - 1].type;
}

jsize count_of(const JdkFunction& function) {
  return static_cast<jsize>(function.method.declaration().parameters.size() + 1);
}

// Calls `visit` with each argument's index, and its place in a short call.
template <typename Visit>
void for_each_short(const JdkFunction& function, const Visit& visit) {
  std::size_t reference = 0;
  std::size_t number = kShortReferences;
  for (jsize index = 0; index < count_of(function); ++index) {
    visit(index, type_at(function, index) == Type::kObject ? reference++ : number++);
  }
}

// C's arguments, as an adapter has given them.
class AdaptedArguments {
 public:
  AdaptedArguments(JNIEnv* env, const JdkFunction& function, const ShortArguments& given) : AdaptedArguments(env) {
    for_each_short(function, [&](jsize index, std::size_t place) {
      word_at(function, arguments_, stack_.data(), index) = std::bit_cast<Word>(given.at(place));
    });
  }

  AdaptedArguments(JNIEnv* env, const JdkFunction& function, jobjectArray objects, jlongArray numbers)
      : AdaptedArguments(env) {
    std::array<jlong, kMostArguments> values{};
    env->GetLongArrayRegion(numbers, 0, count_of(function), values.data());
    check_exception(env);
    for (jsize index = 0; index < count_of(function); ++index) {
      word_at(function, arguments_, stack_.data(), index) =
          type_at(function, index) == Type::kObject ? reinterpret_cast<Word>(env->GetObjectArrayElement(objects, index))
                                                    : values[index];
    }
  }
  AdaptedArguments(const AdaptedArguments&) = delete;

  [[nodiscard]] const abi::Arguments& get() const { return arguments_; }

 private:
  explicit AdaptedArguments(JNIEnv* env) {
    arguments_.integers[0] = reinterpret_cast<Word>(env);
    arguments_.stack = stack_.data();
  }

  abi::Arguments arguments_{};
  std::array<Word, kMostArguments> stack_{};
};

// A reference takes the receiver's place in `objects`.
jlong result_for_adapter(JNIEnv* env, const JdkFunction& function, abi::Result result, jobjectArray objects) {
  const Type type = function.method.result_type();
  if (type == Type::kObject && !env->ExceptionCheck()) {
    env->SetObjectArrayElement(objects, 0, reinterpret_cast<jobject>(result.integer));
    return 0;
  }
  return boundary::is_floating(type) ? std::bit_cast<jlong>(result.floating) : static_cast<jlong>(result.integer);
}

// For the few functions that also run there, all of which take and give only integers and references.
abi::Result call_in_jvm(void* function, const abi::Arguments& arguments) {
  constexpr std::size_t kCount = 12;
  const auto word = [&](std::size_t index) {
    return index < abi::kIntegerRegisters ? arguments.integers[index] : arguments.stack[index - abi::kIntegerRegisters];
  };
  return [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
    return abi::Result{reinterpret_cast<Word (*)(decltype(Word{kIndex})...)>(function)(word(kIndex)...), 0};
  }(std::make_index_sequence<kCount>());
}

// Runs `action` in the instance of that number, or has Java throw Replaced. It never starts one.
template <typename Action>
abi::Result in_numbered_instance(JNIEnv* env, JdkLibrary& library, jlong number, const Action& action) {
  CurrentCall call(library.sandbox);
  const SandboxInstance* entered = library.sandbox.global.try_enter(call);
  if (entered == nullptr || entered != library.numbered || number != library.number) {
    call.leave();
    throw_java(env, "java/cherijni/jdk/Replaced");
  }
  call.count();
  return in_held_instance(env, call, library.sandbox, library.sandbox.global, action);
}

abi::Result call_in_sandbox(JNIEnv* env, JdkFunction& function, jlong number, const AdaptedArguments& arguments) {
  return in_numbered_instance(env, function.library, number, [&](SandboxInstance& instance) {
    note_activity(instance);
    return function.method.call(instance, arguments.get());
  });
}

jobject describe_function(JNIEnv* env, JdkFunction& function);

JdkFunction& new_function(JNIEnv* env, JdkLibrary& library, jmethodID id) {
  const std::string owner = jdk::declaring_class_name(env, id);
  const auto [name, descriptor] = jdk::name_of(id);
  // The helpers are in the sandbox's first library.
  const bool is_helper = owner.starts_with("java/cherijni/");
  void* in_jvm =
      library.in_jvm == nullptr ? nullptr : dlsym(library.in_jvm, jni_names(owner, name, descriptor).plain.c_str());
  std::unique_ptr<JdkFunction> function(
      new JdkFunction{library, {env, id, library.sandbox, is_helper ? "" : library.path, Role()}, in_jvm, {}});
  if (function->method.declaration().parameters.size() >= kMostArguments) {
    throw SetupError(text(function->method.full_name(), " has too many parameters"));
  }
  const boundary::DescribedMethod& declared = function->method.declaration();
  function->is_short = declared.result.type() != Type::kObject && declared.references.size() < kShortReferences &&
                       declared.parameters.size() - declared.references.size() <= kShortNumbers;
  function->java = GlobalReference(env, describe_function(env, *function), Strength::kStrong);
  return *function.release();
}

// The native methods of java.cherijni.jdk.Agent, which describes them.

jlong JNICALL start_instance(JNIEnv* env, jclass /*type*/, JdkLibrary* library) {
  return for_adapter(env, *library, [&] {
    Sandbox& sandbox = library->sandbox;
    load_jdk_sandbox(env, sandbox, library->path);
    CurrentCall call(sandbox);
    return in_held_instance(env, call, sandbox, sandbox.global, [&](SandboxInstance& instance) -> jlong {
      sandbox.restarts.forget_faults();  // To back off would let bad input keep good input from being served.
      const std::lock_guard lock(library->mutex);
      if (library->numbered != &instance && !instance.status().is_closed()) {
        library->numbered = nullptr;
        ++library->number;
        library->instance = instance.shared_from_this();
        library->numbered = &instance;
      }
      return library->number;
    });
  });
}

jobject JNICALL find_function(JNIEnv* env, jclass /*type*/, JdkLibrary* library, jclass owner, jstring wanted) {
  return for_adapter(env, *library, [&] {
    const std::string name = to_modified_utf8(env, wanted);
    for (jmethodID method : jdk::methods_of(owner)) {
      if (jdk::is_native(method) && jdk::name_of(method).name == name) {
        return env->NewLocalRef(new_function(env, *library, method).java.get());
      }
    }
    throw SetupError(text("this JDK is not supported: ", jdk::class_name(owner), " has no native method ", name));
  });
}

jlong JNICALL call_confined(JNIEnv* env, jclass /*type*/, JdkFunction* function, jlong instance, jobjectArray objects,
                            jlongArray numbers) {
  return for_adapter(env, function->library, [&] {
    const abi::Result result = call_in_sandbox(env, *function, instance, {env, *function, objects, numbers});
    return result_for_adapter(env, *function, result, objects);
  });
}

template <typename... Words>
jlong JNICALL call_short(JNIEnv* env, jclass /*type*/, JdkFunction* function, jlong instance, Words... words) {
  return for_adapter(env, function->library, [&] {
    const ShortArguments given{std::bit_cast<jvalue>(words)...};
    return result_for_adapter(env, *function, call_in_sandbox(env, *function, instance, {env, *function, given}),
                              nullptr);
  });
}

jlong JNICALL call_unconfined(JNIEnv* env, jclass /*type*/, JdkFunction* function, jobjectArray objects,
                              jlongArray numbers) {
  return for_adapter(env, function->library, [&] {
    if (function->in_jvm == nullptr) {
      throw SetupError(text("the JVM has no function for ", function->method.full_name()));
    }
    const AdaptedArguments arguments(env, *function, objects, numbers);
    return result_for_adapter(env, *function, call_in_jvm(function->in_jvm, arguments.get()), objects);
  });
}

void JNICALL end_instance(JNIEnv* env, jclass /*type*/, JdkLibrary* library, jlong number, jstring message) {
  for_adapter(env, *library, [&] {
    return in_numbered_instance(env, *library, number, [&](SandboxInstance& instance) -> abi::Result {
      const Fault fault(Reason::kOutOfBounds, to_modified_utf8(env, message));
      instance.engine().terminate(fault);
      throw Fault(fault);
    });
  });
}

void JNICALL throw_lost(JNIEnv* env, jclass /*type*/, JdkLibrary* library, jstring what) {
  for_adapter(env, *library, [&]() -> bool {
    const Fault fault(Reason::kUseAfterFree,
                      text(to_modified_utf8(env, what), " was lost when the sandbox was restarted (",
                           library->sandbox.fault_log.last_ending(), ")"));
    library->sandbox.fault_log.write(FaultLog::Occasion::kCallAlone, fault);
    throw Fault(fault);
  });
}

jboolean JNICALL reads_class_path(JNIEnv* env, jclass /*type*/, JdkLibrary* library) {
  return for_adapter(env, *library, [&] { return jdk::is_reading_class_path(env); });
}

jlong JNICALL allocate_zeroed(JNIEnv* /*env*/, jclass /*type*/, jint size) {
  return reinterpret_cast<jlong>(std::calloc(size, 1));
}

jobject JNICALL view_memory(JNIEnv* env, jclass /*type*/, void* address, jint size) {
  return env->NewDirectByteBuffer(address, size);
}

void JNICALL set_int_field(JNIEnv* env, jclass /*type*/, jobject object, jclass owner, jstring name, jint value) {
  if (jfieldID field = env->GetFieldID(owner, to_modified_utf8(env, name).c_str(), "I")) {
    env->SetIntField(object, field, value);
  }
}

struct AdapterClasses {
  jclass object;
  jclass function;
  jmethodID make;
  jmethodID enter;
  jmethodID enter_short;
};

// Threads may do this side by side. A lock here could be held while Java waits for a class that another is loading.
const AdapterClasses& adapter_classes(JNIEnv* env) {
  static std::atomic<const AdapterClasses*> known;
  if (const AdapterClasses* classes = known.load(std::memory_order_acquire)) {
    return *classes;
  }
  const auto native = [](const char* name, const char* descriptor, auto* function) {
    return JNINativeMethod{const_cast<char*>(name), const_cast<char*>(descriptor), reinterpret_cast<void*>(function)};
  };
  const std::array natives{
      native("start", "(J)J", start_instance),
      native("find", "(JLjava/lang/Class;Ljava/lang/String;)Ljava/cherijni/jdk/Function;", find_function),
      native("call", "(JJ[Ljava/lang/Object;[J)J", call_confined),
      native("callShort", "(JJLjava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;JJJJJJJ)J",
             call_short<jobject, jobject, jobject, jlong, jlong, jlong, jlong, jlong, jlong, jlong>),
      native("callUnconfined", "(J[Ljava/lang/Object;[J)J", call_unconfined),
      native("end", "(JJLjava/lang/String;)V", end_instance),
      native("throwLost", "(JLjava/lang/String;)V", throw_lost),
      native("isReadingClassPath", "(J)Z", reads_class_path),
      native("allocate", "(I)J", allocate_zeroed),
      native("view", "(JI)Ljava/nio/ByteBuffer;", view_memory),
      native("setField", "(Ljava/lang/Object;Ljava/lang/Class;Ljava/lang/String;I)V", set_int_field)};
  unless_thrown(env,
                env->RegisterNatives(jdk::find_class(env, "java.cherijni.jdk.Agent"), natives.data(), natives.size()));
  jclass function = jdk::find_class(env, "java.cherijni.jdk.Function");
  known = new AdapterClasses{
      jdk::find_class(env, "java.lang.Object"), function,
      unless_thrown(env,
                    env->GetMethodID(function, "<init>",
                                     "(Ljava/lang/String;JJLjava/lang/Class;Ljava/lang/String;Ljava/lang/String;Z)V")),
      unless_thrown(env, env->GetMethodID(function, "enter", "([Ljava/lang/Object;[J)J")),
      unless_thrown(env, env->GetMethodID(function, "enterShort",
                                          "(Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;JJJJJJJ)J"))};
  return *known;
}

jobject describe_function(JNIEnv* env, JdkFunction& function) {
  const AdapterClasses& classes = adapter_classes(env);
  const auto string = [&](const std::string& value) { return unless_thrown(env, env->NewStringUTF(value.c_str())); };
  std::string types;
  for (jsize index = 0; index < count_of(function); ++index) {
    types += boundary::facts_of(type_at(function, index)).letter;
  }
  return unless_thrown(env, env->NewObject(classes.function, classes.make, string(function.library.profile.name),
                                           &function.library, &function, jdk::declaring_class(function.method.id()),
                                           string(function.method.name().name), string(types), function.is_short));
}

// The JVM sets only as many of a register's bits as the type has.
Word argument_at(const JdkFunction& function, const abi::Arguments& arguments, jsize index) {
  const std::size_t unused_bits = 64 - 8 * boundary::facts_of(type_at(function, index)).size;
  return word_at(function, arguments, arguments.stack, index) << unused_bits >> unused_bits;
}

abi::Result result_for_jvm(jlong result) { return {static_cast<Word>(result), std::bit_cast<double>(result)}; }

abi::Result call_adapter(JNIEnv* env, JdkFunction& function, const abi::Arguments& arguments) {
  const AdapterClasses& classes = adapter_classes(env);
  if (function.is_short) {
    ShortArguments values{};
    for_each_short(function, [&](jsize index, std::size_t place) {
      values[place] = std::bit_cast<jvalue>(argument_at(function, arguments, index));
    });
    return result_for_jvm(env->CallLongMethodA(function.java.get(), classes.enter_short, values.data()));
  }
  const jsize count = count_of(function);
  jobjectArray objects = unless_thrown(env, env->NewObjectArray(count, classes.object, nullptr));
  jlongArray numbers = unless_thrown(env, env->NewLongArray(count));
  std::array<jlong, kMostArguments> values{};
  for (jsize index = 0; index < count; ++index) {
    const Word word = argument_at(function, arguments, index);
    if (type_at(function, index) == Type::kObject) {
      env->SetObjectArrayElement(objects, index, reinterpret_cast<jobject>(word));
    } else {
      values[index] = static_cast<jlong>(word);
    }
  }
  env->SetLongArrayRegion(numbers, 0, count, values.data());
  const jlong result = unless_thrown(env, env->CallLongMethod(function.java.get(), classes.enter, objects, numbers));
  return result_for_jvm(function.method.result_type() == Type::kObject
                            ? reinterpret_cast<jlong>(env->GetObjectArrayElement(objects, 0))
                            : result);
}

}  // namespace

extern "C" abi::Result cheri_jni_dispatch_jdk(JdkEntry& entry, const abi::Arguments& arguments) noexcept {
  auto* env = reinterpret_cast<JNIEnv*>(arguments.integers[0]);
  return for_adapter(env, entry.library, [&] {
    if (entry.is_own_call != nullptr && entry.is_own_call(arguments)) {
      return call_in_jvm(entry.in_jvm, arguments);
    }
    if (entry.function == nullptr) {
      entry.function = &new_function(env, entry.library, jdk::callers(1).at(0));
    }
    return call_adapter(env, *entry.function, arguments);
  });
}

}  // namespace cheri_jni::agent
