// A sandbox class's code and constants in memory, and its symbols.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "libcheri-jni/capability/image/sandbox_file.h"
#include "libcheri-jni/compartment.h"

namespace cheri_jni::capability {

// What a file needs and lacks if its C library is from before CHERI_JNI_AT_FINISH and CHERI_JNI_LOCALE.
struct EarlyLibrary {
  struct Streams {
    EntryPoint close_all;
    Word state;  // Its argument.
  };
  std::optional<Streams> streams;
  bool loses_exit_handlers = false;  // Nothing in the file says where their list is.
  bool loses_key_destructors = false;
  bool ignores_named_zones = false;
  bool ignores_locales = false;
};

// Immutable, and shared by all instances.
class Image {
 public:
  // Throws SetupError.
  explicit Image(SandboxFile file);

  // Its code and constants are left out: they are here instead.
  [[nodiscard]] const SandboxFile& file() const { return file_; }
  [[nodiscard]] std::span<std::byte> code() const { return code_; }
  [[nodiscard]] std::span<std::byte> constants() const { return constants_; }
  [[nodiscard]] const std::shared_ptr<void>& mapping() const { return mapping_; }

  [[nodiscard]] bool holds_code(std::uintptr_t address) const {
    return address - reinterpret_cast<std::uintptr_t>(code_.data()) < code_.size();
  }

  [[nodiscard]] const std::vector<EntryPoint>& constructors() const { return constructors_; }
  [[nodiscard]] const EarlyLibrary& early_library() const { return early_library_; }
  [[nodiscard]] const abi::Function* function_at(Word pointer) const;

  // Whether one of these functions is in the code, inlined or not.
  [[nodiscard]] bool has_code_of(std::initializer_list<std::string_view> functions) const;

  // As in Instance and SandboxClass.
  [[nodiscard]] std::optional<EntryPoint> find_function(std::string_view name, std::string_view signature) const;
  [[nodiscard]] EntryPoint check_function(GuestPointer pointer, std::string_view signature) const;
  [[nodiscard]] std::optional<Word> find_data(std::string_view name) const;
  [[nodiscard]] bool exports(std::string_view name) const;
  [[nodiscard]] bool contains_string(std::string_view wanted) const;

 private:
  void map();
  [[nodiscard]] EarlyLibrary find_early_library() const;
  [[nodiscard]] EntryPoint entry_point(const abi::Function& function) const;
  [[nodiscard]] std::optional<std::string> mismatch(const abi::Function& function, std::string_view signature) const;

  SandboxFile file_;
  std::shared_ptr<void> mapping_;
  std::span<std::byte> code_;
  std::span<std::byte> constants_;
  std::vector<EntryPoint> constructors_;
  EarlyLibrary early_library_;
  std::unordered_map<Word, const abi::Function*> functions_by_pointer_;
  std::unordered_map<std::string_view, const abi::Function*> exported_functions_;
  std::unordered_map<std::string_view, Word> exported_data_;
};

}  // namespace cheri_jni::capability
