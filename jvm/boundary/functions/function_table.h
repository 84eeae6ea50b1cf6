// Each JNI function is described once: its name, its handler, and the states in which it may be called.
#pragma once

#include <jni.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>
#include <utility>

#include "jvm/boundary/call/call.h"
#include "jvm/boundary/classes/descriptor.h"
#include "jvm/jdk/versions.h"
#include "libcheri-jni/abi/operations.h"
#include "libcheri-jni/guest.h"

namespace cheri_jni::boundary {

// What a call does while a Java exception is pending.
enum class WhenPending : std::uint8_t {
  kAllowed,
  kSetAside,
  kTolerated,  // Set aside too, though JNI forbids the call.
};

struct Function {
  Word (*handler)(Call&, Type, const HostArguments&) = nullptr;
  const char* name = "";
  Type type = Type::kVoid;  // The <Type> in its name.
  WhenPending when_pending = WhenPending::kTolerated;
  bool needs_attachment = true;
  Word failure_value = 0;  // When Java throws.

  Function& of(Type named) {
    type = named;
    return *this;
  }
  Function& pending(WhenPending rule) {
    when_pending = rule;
    return *this;
  }
  Function& gives_status() {
    failure_value = static_cast<Word>(jlong{JNI_ERR});
    return *this;
  }
};

struct FunctionSlot {
  std::size_t index;
  const char* name;
  Word first_operation = CHERI_JNI_ENV_FUNCTION;
};

#define CHERI_JNI_SLOT(name) \
  FunctionSlot { offsetof(JNINativeInterface_, name) / sizeof(void*), #name }

// Only the A form of a variadic function crosses, and it answers for all three.
#define CHERI_JNI_VARIADIC_SLOT(name) \
  FunctionSlot { offsetof(JNINativeInterface_, name##A) / sizeof(void*), #name }

class FunctionTable {
 public:
  FunctionTable();

  // A handler takes the call, then optionally the function's Type, then the sandbox's arguments: each Untrusted, or
  // a GuestInteger.
  template <auto handler>
  Function& add(const FunctionSlot& slot) {
    Function& function = at(slot);
    function.name = slot.name;
    function.handler = [](Call& call, Type type, const HostArguments& words) {
      return adapt(handler, call, type, words);
    };
    return function;
  }

  Function& at(const FunctionSlot& slot) {
    return functions_.at(slot.first_operation + slot.index - CHERI_JNI_FIRST_EMBEDDER_OPERATION);
  }

  [[nodiscard]] const Function* find(Word operation) const {
    const Word index = operation - CHERI_JNI_FIRST_EMBEDDER_OPERATION;
    return index < functions_.size() && functions_[index].handler != nullptr ? &functions_[index] : nullptr;
  }

 private:
  template <typename Result, typename... Parameters>
  [[gnu::always_inline]] static Word adapt(Result (*handler)(Call&, Parameters...), Call& call, Type type,
                                           const HostArguments& words) {
    constexpr bool kTakesId =
        (... || (std::is_same_v<Parameters, Untrusted<jfieldID>> || std::is_same_v<Parameters, Untrusted<jmethodID>>));
    [[maybe_unused]] std::conditional_t<kTakesId, const MemberScope, ThreadState&> scope(call.thread());
    const Word* next = words.data();
    [[maybe_unused]] const auto take = [&]<typename T>() {
      if constexpr (std::is_same_v<T, Type>) {
        return type;
      } else {
        static_assert(requires(T value) { value.unchecked(); }, "a sandbox's argument needs a type that says so");
        return T(*next++);
      }
    };
    // Braces take the arguments in order.
    const std::tuple<Call&, Parameters...> arguments { call, take.template operator()<Parameters>()... };
    if constexpr (std::is_void_v<Result>) {
      std::apply(handler, arguments);
      return 0;
    } else {
      return static_cast<Word>(std::apply(handler, arguments));
    }
  }

  std::array<Function, CHERI_JNI_ENV_FUNCTION + jdk::kJniFunctionCount - CHERI_JNI_FIRST_EMBEDDER_OPERATION> functions_;
};

extern const FunctionTable function_table;

[[noreturn]] void fail_for_unknown_operation(Word operation);

inline const Function& function_for(Word operation) {
  const Function* function = function_table.find(operation);
  if (function == nullptr) [[unlikely]] {
    fail_for_unknown_operation(operation);
  }
  return *function;
}

// One for each file of handlers.
void add_array_functions(FunctionTable& table);
void add_buffer_functions(FunctionTable& table);
void add_class_functions(FunctionTable& table);
void add_exception_functions(FunctionTable& table);
void add_field_functions(FunctionTable& table);
void add_lookup_functions(FunctionTable& table);
void add_machine_functions(FunctionTable& table);
void add_method_functions(FunctionTable& table);
void add_reference_functions(FunctionTable& table);
void add_string_functions(FunctionTable& table);
void add_upcall_function(FunctionTable& table);

}  // namespace cheri_jni::boundary
