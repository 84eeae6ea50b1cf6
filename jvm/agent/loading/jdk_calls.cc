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
};

namespace {

using boundary::Type;

// With the receiver. The JDK's longest list has 27.
constexpr std::size_t kMostArguments = 32;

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

// Gives the arrays of a Call to `run` as C's arguments. A reference that it returns takes the receiver's place.
template <typename Run>
jlong run_call(JNIEnv* env, const JdkFunction& function, jobjectArray objects, jlongArray numbers, const Run& run) {
  std::array<jlong, kMostArguments> values{};
  std::array<Word, kMostArguments> stack{};
  abi::Arguments arguments{
      .integers = {reinterpret_cast<Word>(env)}, .floats = {}, .stack = stack.data(), .stack_words = 0};
  env->GetLongArrayRegion(numbers, 0, count_of(function), values.data());
  check_exception(env);
  for (jsize index = 0; index < count_of(function); ++index) {
    word_at(function, arguments, stack.data(), index) =
        type_at(function, index) == Type::kObject ? reinterpret_cast<Word>(env->GetObjectArrayElement(objects, index))
                                                  : values[index];
  }
  const abi::Result result = run(arguments);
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

jlong JNICALL call_confined(JNIEnv* env, jclass /*type*/, JdkFunction* function, jlong instance_number,
                            jobjectArray objects, jlongArray numbers) {
  return for_adapter(env, function->library, [&] {
    return run_call(env, *function, objects, numbers, [&](const abi::Arguments& arguments) {
      return in_numbered_instance(env, function->library, instance_number, [&](SandboxInstance& instance) {
        note_activity(instance);
        return function->method.call(instance, arguments);
      });
    });
  });
}

jlong JNICALL call_unconfined(JNIEnv* env, jclass /*type*/, JdkFunction* function, jobjectArray objects,
                              jlongArray numbers) {
  return for_adapter(env, function->library, [&] {
    if (function->in_jvm == nullptr) {
      throw SetupError(text("the JVM has no function for ", function->method.full_name()));
    }
    return run_call(env, *function, objects, numbers,
                    [&](const abi::Arguments& arguments) { return call_in_jvm(function->in_jvm, arguments); });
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
                                     "(Ljava/lang/String;JJLjava/lang/Class;Ljava/lang/String;Ljava/lang/String;)V")),
      unless_thrown(env, env->GetMethodID(function, "enter", "([Ljava/lang/Object;[J)J"))};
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
                                           string(function.method.name().name), string(types)));
}

abi::Result call_adapter(JNIEnv* env, JdkFunction& function, const abi::Arguments& arguments) {
  const AdapterClasses& classes = adapter_classes(env);
  const jsize count = count_of(function);
  jobjectArray objects = env->NewObjectArray(count, classes.object, nullptr);
  jlongArray numbers = objects == nullptr ? nullptr : env->NewLongArray(count);
  if (numbers == nullptr) {
    return {};
  }
  std::array<jlong, kMostArguments> values{};
  for (jsize index = 0; index < count; ++index) {
    const Word word = word_at(function, arguments, arguments.stack, index);
    if (type_at(function, index) == Type::kObject) {
      env->SetObjectArrayElement(objects, index, reinterpret_cast<jobject>(word));
    } else {
      // The JVM sets only as many of a register's bits as the type has.
      const std::size_t unused_bits = 64 - 8 * boundary::facts_of(type_at(function, index)).size;
      values[index] = static_cast<jlong>(word << unused_bits >> unused_bits);
    }
  }
  env->SetLongArrayRegion(numbers, 0, count, values.data());
  const jlong result = env->CallLongMethod(function.java.get(), classes.enter, objects, numbers);
  if (!env->ExceptionCheck() && function.method.result_type() == Type::kObject) {
    return {reinterpret_cast<Word>(env->GetObjectArrayElement(objects, 0)), 0};
  }
  return {static_cast<Word>(result), std::bit_cast<double>(result)};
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
