#include "libcheri-jni/capability/image/image.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "libcheri-jni/abi/pointer.h"
#include "libcheri-jni/arch/gates.h"
#include "libcheri-jni/arch/processor.h"
#include "libcheri-jni/capability/memory/memory.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::capability {
namespace {

std::string_view type_name(char letter) {
  switch (letter) {
    case abi::kVoid:
      return "void";
    case abi::kInteger:
      return "int";
    case abi::kFloat:
      return "float";
    case abi::kDouble:
      return "double";
    default:
      return "long or pointer";
  }
}

std::string spell(std::string_view signature) {
  if (signature.empty()) {
    return "a type that cannot be called from outside";
  }
  std::string result = text(type_name(signature[0]), " (");
  for (std::size_t index = 1; index < signature.size(); ++index) {
    result += text(index > 1 ? ", " : "", type_name(signature[index]));
  }
  return result + ')';
}

}  // namespace

Image::Image(SandboxFile file) : file_(std::move(file)) {
  if (file_.processor_level > arch::processor_level()) {
    throw SetupError(text("it needs an ", arch::kProcessorLevelPrefix, file_.processor_level,
                          " processor, and this one is ", arch::kProcessorLevelPrefix, arch::processor_level(),
                          ". Rebuild it with a lower -march."));
  }
  map();
  for (const abi::Function& function : file_.functions) {
    functions_by_pointer_.emplace(function.pointer, &function);
    if ((function.flags & abi::Function::kExported) != 0) {
      exported_functions_.emplace(file_.string_at(function.name), &function);
    }
    if ((function.flags & abi::Function::kConstructor) != 0) {
      constructors_.push_back(entry_point(function));
    }
  }
  for (std::uint32_t index = 0; index < file_.globals.size(); ++index) {
    if ((file_.globals[index].flags & abi::Global::kExported) != 0) {
      exported_data_.emplace(file_.string_at(file_.globals[index].name), file_.pointers.global_pointer(index));
    }
  }
  early_library_ = find_early_library();
}

EarlyLibrary Image::find_early_library() const {
  const auto name_of = [this](std::uint32_t offset) { return std::string_view(file_.string_at(offset)); };
  const auto named = [&](const auto& table, std::string_view name) {
    return std::ranges::find(table, name, [&](const auto& entry) { return name_of(entry.name); });
  };
  EarlyLibrary library;
  library.ignores_named_zones = has_code_of({"__newlib_localtime_r", "__newlib_mktime"});
  library.ignores_locales =
      has_code_of({"setlocale", "mbstowcs", "mbrtowc", "mbtowc", "wcstombs", "wcrtomb", "mbsrtowcs", "mbsnrtowcs",
                   "wcsrtombs", "wcsnrtombs", "mblen", "mbrlen", "wctomb"}) &&
      !has_code_of({"__cheri_jni_locale"});
  if (named(file_.functions, "__cheri_jni_finish") != file_.functions.end() || exports("cheri_jni_start")) {
    return library;
  }
  const auto close_all = named(file_.functions, "_cleanup_r");
  const auto state = named(file_.globals, "impure_data");
  if (close_all != file_.functions.end() && state != file_.globals.end() && !mismatch(*close_all, "vl")) {
    library.streams = {entry_point(*close_all), file_.pointers.global_pointer(state - file_.globals.begin())};
  }
  library.loses_exit_handlers = has_code_of({"atexit"});
  library.loses_key_destructors =
      has_code_of({"pthread_key_create"}) && has_code_of({"pthread_setspecific"}) && !has_code_of({"destroy_values"});
  return library;
}

bool Image::has_code_of(std::initializer_list<std::string_view> functions) const {
  return std::ranges::any_of(file_.locations, [&](const abi::Location& location) {
    return std::ranges::find(functions, file_.string_at(location.function)) != functions.end();
  });
}

// The image is a copy, so that changing or truncating the file later changes nothing. It is never writable and
// executable at once.
void Image::map() {
  const std::vector<std::byte> code = std::move(file_.code);
  const std::vector<std::byte> constants = std::move(file_.constants);
  const std::size_t code_size = round_up(code.size(), kPageSize);
  const std::size_t size = code_size + round_up(constants.size() + 1, kPageSize);
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) {
    throw SetupError(text("its code cannot be mapped: ", error_text(errno)));
  }
  mapping_ = std::shared_ptr<void>(start, [size](void* address) { munmap(address, size); });
  code_ = {static_cast<std::byte*>(start), code.size()};
  constants_ = {code_.data() + code_size, constants.size()};
  std::copy(code.begin(), code.end(), code_.begin());
  std::copy(constants.begin(), constants.end(), constants_.begin());
  if (mprotect(start, size, PROT_READ) != 0 || mprotect(start, code_size, PROT_READ | PROT_EXEC) != 0) {
    throw SetupError(text("its code cannot be made executable: ", error_text(errno)));
  }
}

EntryPoint Image::entry_point(const abi::Function& function) const {
  const std::string_view parameters = file_.string_at(function.signature) + 1;  // The caller has found it not empty.
  const bool is_general =
      parameters.size() > abi::kIntegerRegisters || parameters.find_first_of("fd") != std::string_view::npos;
  return {reinterpret_cast<Word>(&code_[function.code_offset]) | Word{is_general} << arch::kGeneralEntryBit};
}

// A parameter that the caller does not pass, or a result that the function does not set, would be whatever the host
// left in a register. The reverse is harmless.
std::optional<std::string> Image::mismatch(const abi::Function& function, std::string_view signature) const {
  const std::string_view actual = file_.string_at(function.signature);
  if (!actual.empty() && !signature.empty() && (signature[0] == abi::kVoid || signature[0] == actual[0]) &&
      signature.substr(1).starts_with(actual.substr(1))) {
    return std::nullopt;
  }
  return text("the C function ", printable(file_.string_at(function.name)), " has the signature ", spell(actual),
              ", but would be called as ", spell(signature));
}

const abi::Function* Image::function_at(Word pointer) const {
  const auto found = functions_by_pointer_.find(pointer);
  return found == functions_by_pointer_.end() ? nullptr : found->second;
}

std::optional<EntryPoint> Image::find_function(std::string_view name, std::string_view signature) const {
  const auto found = exported_functions_.find(name);
  if (found == exported_functions_.end()) {
    return std::nullopt;
  }
  if (const auto problem = mismatch(*found->second, signature)) {
    throw SetupError(*problem);
  }
  return entry_point(*found->second);
}

EntryPoint Image::check_function(GuestPointer pointer, std::string_view signature) const {
  const abi::Function* function = function_at(pointer.unchecked());
  if (function == nullptr) {
    throw Fault(Reason::kBadIndirectCall,
                text(hexadecimal(pointer.unchecked()), " is not a function that can be called from outside"));
  }
  if (const auto problem = mismatch(*function, signature)) {
    throw Fault(Reason::kBadIndirectCall, *problem);
  }
  return entry_point(*function);
}

std::optional<Word> Image::find_data(std::string_view name) const {
  const auto found = exported_data_.find(name);
  return found == exported_data_.end() ? std::nullopt : std::optional(found->second);
}

bool Image::exports(std::string_view name) const {
  return exported_functions_.contains(name) || exported_data_.contains(name);
}

bool Image::contains_string(std::string_view wanted) const {
  const std::string_view strings(file_.own_strings.data(), file_.own_strings.size());
  return strings.find(text(wanted, '\0')) != std::string_view::npos;
}

}  // namespace cheri_jni::capability
