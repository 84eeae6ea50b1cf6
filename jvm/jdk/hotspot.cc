#include "jvm/jdk/hotspot.h"

#include <dlfcn.h>

#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "jvm/jdk/jni_support.h"

namespace cheri_jni::jdk {
namespace {

template <typename T>
T load_at(std::uintptr_t address) {
  T value;
  std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof(value));
  return value;
}

// Each table is an array of rows that ends with a null type name. Exported words give the rows' size and columns.
class DebuggerTables {
 public:
  explicit DebuggerTables(void* library) : library_(library) {}

  // These give zero for what is missing.
  [[nodiscard]] std::uintptr_t member(std::string_view name, const char* column) const {
    return find("gHotSpotVMStruct", name, column);
  }
  [[nodiscard]] std::uintptr_t flag_size() const { return find("gHotSpotVMType", "", "Size"); }

 private:
  [[nodiscard]] std::uintptr_t exported(const std::string& name) const {
    const void* address = dlsym(library_, name.c_str());
    return address == nullptr ? 0 : *static_cast<const std::uintptr_t*>(address);
  }

  [[nodiscard]] std::uintptr_t find(const std::string& table, std::string_view member_name, const char* column) const {
    const std::uintptr_t stride = exported(table + "EntryArrayStride");
    const std::uintptr_t type_column = exported(table + "EntryTypeNameOffset");
    const std::uintptr_t member_column = exported(table + "EntryFieldNameOffset");
    for (std::uintptr_t row = exported(table + "s"); row != 0 && stride != 0; row += stride) {
      const auto* type = load_at<const char*>(row + type_column);
      if (type == nullptr) {
        break;
      }
      if (std::strcmp(type, "JVMFlag") == 0 &&
          (member_name.empty() || member_name == load_at<const char*>(row + member_column))) {
        return load_at<std::uintptr_t>(row + exported(table + "Entry" + column + "Offset"));
      }
    }
    return 0;
  }

  void* library_;
};

// Gives nothing if this JVM has no such tables, or no such flag.
template <typename T>
std::optional<T> read_flag(std::string_view name) {
  Dl_info origin{};
  if (dladdr(jvm.machine->functions, &origin) == 0) {
    return std::nullopt;
  }
  const std::unique_ptr<void, int (*)(void*)> library(dlopen(origin.dli_fname, RTLD_LAZY | RTLD_NOLOAD), dlclose);
  if (!library) {
    return std::nullopt;
  }
  const DebuggerTables tables(library.get());
  const std::uintptr_t flags = tables.member("flags", "Address");
  const std::uintptr_t count = tables.member("numFlags", "Address");
  const std::uintptr_t name_offset = tables.member("_name", "Offset");
  const std::uintptr_t value_offset = tables.member("_addr", "Offset");
  const std::uintptr_t size = tables.flag_size();
  if (flags == 0 || count == 0 || size == 0 || name_offset == value_offset) {
    return std::nullopt;
  }
  for (std::size_t index = 0; index < load_at<std::size_t>(count); ++index) {
    const std::uintptr_t flag = load_at<std::uintptr_t>(flags) + index * size;
    const auto* flag_name = load_at<const char*>(flag + name_offset);
    if (flag_name != nullptr && name == flag_name) {
      return *load_at<const T*>(flag + value_offset);
    }
  }
  return std::nullopt;
}

}  // namespace

std::string read_text_flag(std::string_view name) {
  const char* value = read_flag<const char*>(name).value_or(nullptr);
  return value != nullptr ? value : "";
}

// Where a flag cannot be read, each default is the one that makes arrays copies.
void read_hotspot_flags() {
  constexpr int kFirstReleaseWhereG1Pins = 22;
  jint version = 0;
  jvm.jvmti->GetVersionNumber(&version);
  const int release = (version & JVMTI_VERSION_MASK_MAJOR) >> JVMTI_VERSION_SHIFT_MAJOR;
  const auto is_on = [](std::string_view name) { return read_flag<bool>(name).value_or(false); };
  hotspot = {
      .collector_pins = is_on("UseShenandoahGC") || (release >= kFirstReleaseWhereG1Pins && is_on("UseG1GC")),
      .checks_jni = read_flag<bool>("CheckJNICalls").value_or(true),
      .exits_when_heap_is_full = is_on("ExitOnOutOfMemoryError") || is_on("CrashOnOutOfMemoryError"),
      .largest_local_capacity = read_flag<std::intptr_t>("MaxJNILocalCapacity").value_or(0),
  };
}

}  // namespace cheri_jni::jdk
