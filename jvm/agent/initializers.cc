#include "jvm/agent/initializers.h"

#include <algorithm>
#include <optional>
#include <string>

#include "jvm/agent/binding.h"
#include "jvm/agent/java_support.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

constexpr std::size_t kMostInitializers = 1024;
constexpr int kInitializerDepth = 32;

enum class Passed : std::uint8_t { kValue, kClass, kString };

// What each integer register carries, from the JNIEnv and the class on; nothing if the call cannot be replayed.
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
  const LocalFrame frame(env);
  const std::string name = class_name(declaring_class(method));
  return name.substr(0, name.rfind('/') + 1);
}

jobject as_reference(Word word) { return reinterpret_cast<jobject>(word); }

}  // namespace

// Classes are held weakly, so that their loader can still be collected.
struct Initializers::Recorded {
  Recorded(JNIEnv* env, Binding& called, const abi::Arguments& given)
      : binding(called),
        arguments(given),
        passed(integer_registers(called.descriptor()).value_or(std::vector<Passed>())) {
    for_each_reference(arguments, [&](Passed kind, Word& word) {
      jobject local = as_reference(word);
      word = reinterpret_cast<Word>(kind == Passed::kClass ? env->NewWeakGlobalRef(local) : env->NewGlobalRef(local));
    });
  }
  Recorded(const Recorded&) = delete;
  Recorded& operator=(const Recorded&) = delete;
  ~Recorded() {
    JNIEnv* env = current_env();
    for_each_reference(arguments, [&](Passed kind, Word& word) {
      kind == Passed::kClass ? env->DeleteWeakGlobalRef(as_reference(word)) : env->DeleteGlobalRef(as_reference(word));
    });
  }

  // With local references; nothing if a class has been unloaded.
  std::optional<abi::Arguments> revive(JNIEnv* env) const {
    abi::Arguments revived = arguments;
    revived.integers[0] = reinterpret_cast<Word>(env);
    bool whole = true;
    for_each_reference(revived, [&](Passed /*kind*/, Word& word) {
      word = reinterpret_cast<Word>(env->NewLocalRef(as_reference(word)));
      whole = whole && word != 0;
    });
    return whole ? std::optional(revived) : std::nullopt;
  }

  template <typename Action>
  void for_each_reference(abi::Arguments& in, const Action& action) const {
    for (std::size_t index = 0; index < passed.size(); ++index) {
      if (passed[index] != Passed::kValue && in.integers[index] != 0) {
        action(passed[index], in.integers[index]);
      }
    }
  }

  Binding& binding;
  abi::Arguments arguments;
  std::vector<Passed> passed;
};

bool Initializers::can_replay(std::string_view descriptor) { return integer_registers(descriptor).has_value(); }

bool Initializers::is_initializing(JNIEnv* env, jmethodID method) {
  jmethodID initializer = innermost_initializer(kInitializerDepth);
  return initializer != nullptr && package_of(env, initializer) == package_of(env, method);
}

bool Initializers::record(JNIEnv* env, Binding& binding, const abi::Arguments& arguments) {
  const auto call = std::make_shared<Recorded>(env, binding, arguments);
  const std::lock_guard lock(mutex_);
  std::erase_if(calls_,
                [&](const auto& old) { return env->IsSameObject(as_reference(old->arguments.integers[1]), nullptr); });
  if (calls_.size() == kMostInitializers) {
    log_line(text("sandbox \"", binding.sandbox().name(), "\": only the first ", kMostInitializers,
                  " calls from static initialisers will be repeated after a reset."));
    return false;
  }
  calls_.push_back(call);
  return true;
}

void Initializers::replay(JNIEnv* env, Cell& cell) {
  std::unique_lock lock(mutex_);
  const std::vector<std::shared_ptr<Recorded>> calls = calls_;
  lock.unlock();
  for (const std::shared_ptr<Recorded>& call : calls) {
    const LocalFrame frame(env);
    try {
      if (const std::optional<abi::Arguments> arguments = call->revive(env)) {
        call->binding.call_in(cell, *arguments);
      }
    } catch (const Fault& fault) {
      if (fault.reason() != Reason::kTerminated) {
        lock.lock();
        std::erase(calls_, call);
      }
      throw;
    }
    if (take_exception(env) != nullptr) {
      log_line(text("sandbox \"", cell.sandbox().name(), "\": ", call->binding.name(),
                    " threw an exception when it was repeated after a reset."));
    }
  }
}

void Initializers::clear() {
  const std::lock_guard lock(mutex_);
  calls_.clear();
}

}  // namespace cheri_jni::agent
