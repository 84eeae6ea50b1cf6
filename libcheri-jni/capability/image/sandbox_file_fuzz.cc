// libFuzzer's target for the loader, and for all else that reads a file's tables. It never runs the file's code.
#include <array>
#include <cstdint>
#include <vector>

#include "libcheri-jni/capability/heap/globals.h"
#include "libcheri-jni/capability/image/image.h"
#include "libcheri-jni/capability/image/stack_trace.h"
#include "libcheri-jni/capability/testing/seal.h"

namespace cheri_jni::capability {
namespace {

void exercise_globals(const Image& image) {
  std::vector<abi::Slot> table(image.file().pointers.first_global_slot + image.file().globals.size());
  Globals globals(image, table.data());
  for (std::uint32_t index = 0; index < image.file().globals.size(); ++index) {
    static_cast<void>(image.find_data(globals.describe(image.file().pointers.global_pointer(index)).name));
    const Capability global = read_slot(table[image.file().pointers.first_global_slot + index]);
    if (global.length != 0) {
      static_cast<void>(*static_cast<volatile std::byte*>(global.base + global.length - 1));
    }
  }
  globals.reset();
}

void exercise_functions(const Image& image) {
  for (const abi::Function& function : image.file().functions) {
    const auto address = reinterpret_cast<std::uintptr_t>(image.code().data()) + function.code_offset;
    std::array<Word, 32> stack{};
    stack.fill(address + 1);
    const auto top = reinterpret_cast<std::uintptr_t>(stack.data());
    trace_stack(image, {address, top, top + sizeof(Word)}, top + sizeof(stack));
    try {
      static_cast<void>(image.check_function(GuestPointer(function.pointer), "ill"));
    } catch (const Fault&) {
      static_cast<void>(image.contains_string(image.file().string_at(function.name)));
    }
  }
}

void exercise_file(std::span<const std::byte> bytes) {
  try {
    const Image image(SandboxFile::parse(bytes));
    exercise_globals(image);
    exercise_functions(image);
  } catch (const SetupError& refusal) {
    if (*refusal.what() == '\0') {
      __builtin_trap();
    }
  }
}

}  // namespace
}  // namespace cheri_jni::capability

extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, std::size_t size) {
  std::vector<std::byte> bytes(data, data + size);
  cheri_jni::capability::exercise_file(bytes);
  if (size >= sizeof(cheri_jni::abi::Header)) {
    cheri_jni::capability::testing::seal(bytes);
    cheri_jni::capability::exercise_file(bytes);
  }
  return 0;
}
