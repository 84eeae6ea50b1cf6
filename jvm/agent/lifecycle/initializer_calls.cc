#include "jvm/agent/lifecycle/initializer_calls.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "jvm/jdk/introspection.h"
#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

constexpr std::size_t kMostInitializers = 8192;  // Some fill a table, with a call for each entry.
constexpr int kInitializerDepth = 32;

enum class Passed : std::uint8_t { kValue, kClass, kString };

// What each integer register carries, from the JNIEnv and the class on; nothing if the call cannot be replayed. Its
// arguments must mean the same in a new instance, and be safe from change by the old. That rules out `long`, which may
// be a pointer, and all objects but strings and classes.
std::optional<std::vector<Passed>> integer_registers(std::string_view descriptor) {
  std::vector<Passed> integers = {Passed::kValue, Passed::kClass};
  std::size_t floats = 0;
  for (std::string_view rest = descriptor.substr(1); !rest.starts_with(')');) {
    const std::string_view type = rest.substr(0, rest.starts_with('L') ? rest.find(';') + 1 : 1);
    rest.remove_prefix(type.size());
    if (type == "F" || type == "D") {
      ++floats;
    } else if (type == "Ljava/lang/Class;") {
      integers.push_back(Passed::kClass);
    } else if (type == "Ljava/lang/String;") {
      integers.push_back(Passed::kString);
    } else if (std::string_view("ZBCSI").find(type[0]) != std::string_view::npos) {
      integers.push_back(Passed::kValue);
    } else {
      return std::nullopt;
    }
  }
  const bool fit = integers.size() <= abi::kIntegerRegisters && floats <= abi::kFloatRegisters;
  return fit ? std::optional(integers) : std::nullopt;
}

std::string package_of(JNIEnv* env, jmethodID method) {
  const std::string name = jdk::declaring_class_name(env, method);
  return name.substr(0, name.rfind('/') + 1);
}

}  // namespace

struct InitializerCalls::Recorded {
  explicit Recorded(std::string loaded) : library(std::move(loaded)) {}

  // Classes are held weakly, so that their loader can still be collected.
  Recorded(JNIEnv* env, BoundMethod& called, const abi::Arguments& given) : method(&called), arguments(given) {
    const auto passed = integer_registers(called.name().descriptor).value_or(std::vector<Passed>());
    for (std::size_t index = 0; index < passed.size(); ++index) {
      if (passed[index] != Passed::kValue && given.integers[index] != 0) {
        references[index] = GlobalReference(env, reinterpret_cast<jobject>(given.integers[index]),
                                            passed[index] == Passed::kClass ? Strength::kWeak : Strength::kStrong);
      }
    }
  }

  // With local references; nothing if a class has been unloaded.
  std::optional<abi::Arguments> local_arguments(JNIEnv* env) const {
    abi::Arguments local = arguments;
    local.integers[0] = reinterpret_cast<Word>(env);
    for (std::size_t index = 0; index < references.size(); ++index) {
      if (references[index]) {
        local.integers[index] = reinterpret_cast<Word>(env->NewLocalRef(references[index].get()));
        if (local.integers[index] == 0) {
          return std::nullopt;
        }
      }
    }
    return local;
  }

  std::string library;  // Either this or a method.
  BoundMethod* method = nullptr;
  abi::Arguments arguments{};
  std::array<GlobalReference, abi::kIntegerRegisters> references;
};

// A static initialiser in another package is the application at work.
bool InitializerCalls::should_record(JNIEnv* env, const BoundMethod& method) {
  if (!jdk::is_static(method.id()) || !integer_registers(method.name().descriptor)) {
    return false;
  }
  jmethodID initializer = jdk::innermost_initializer(kInitializerDepth);
  return initializer != nullptr && package_of(env, initializer) == package_of(env, method.id());
}

bool InitializerCalls::record(JNIEnv* env, BoundMethod& method, const abi::Arguments& arguments) {
  const auto call = std::make_shared<Recorded>(env, method, arguments);
  const std::lock_guard lock(mutex_);
  std::erase_if(calls_,
                [&](const auto& old) { return old->method != nullptr && old->references[1].is_collected(env); });
  if (calls_.size() >= kMostInitializers) {
    log_line(text("sandbox \"", sandbox_.name, "\": only the first ", kMostInitializers,
                  " calls from static initialisers will be repeated after a reset."));
    return false;
  }
  calls_.push_back(call);
  return true;
}

bool InitializerCalls::record_load(const std::string& library) {
  const std::lock_guard lock(mutex_);
  const bool is_new = std::ranges::none_of(calls_, [&](const auto& old) { return old->library == library; });
  if (is_new) {
    calls_.push_back(std::make_shared<Recorded>(library));
  }
  return is_new;
}

void InitializerCalls::forget_load(const std::string& library) {
  const std::lock_guard lock(mutex_);
  std::erase_if(calls_, [&](const auto& old) { return old->library == library; });
}

void InitializerCalls::replay(JNIEnv* env, SandboxInstance& instance) {
  std::unique_lock lock(mutex_);
  const std::vector<std::shared_ptr<Recorded>> calls = calls_;
  lock.unlock();
  for (const std::shared_ptr<Recorded>& call : calls) {
    const LocalFrame frame(env);
    if (call->method == nullptr) {
      instance.load(env, call->library);
      continue;
    }
    try {
      if (const std::optional<abi::Arguments> arguments = call->local_arguments(env)) {
        call->method->call(instance, *arguments);
      }
    } catch (const Fault& fault) {
      if (fault.reason() != Reason::kTerminated) {
        lock.lock();
        std::erase(calls_, call);
      }
      throw;
    }
    if (take_exception(env) != nullptr) {
      log_line(text("sandbox \"", sandbox_.name, "\": ", call->method->full_name(),
                    " threw an exception when it was repeated after a reset."));
    }
  }
}

void InitializerCalls::clear() {
  const std::lock_guard lock(mutex_);
  calls_.clear();
}

}  // namespace cheri_jni::agent
