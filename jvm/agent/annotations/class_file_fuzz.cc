// Any class file is either refused with a message fit for a log, or read. One that has @Sandbox passes the quick test.
#include <cstdlib>

#include "jvm/agent/annotations/class_file.h"
#include "jvm/agent/annotations/testing/class_builder.h"
#include "libcheri-jni/support/setup_error.h"

namespace {

void try_file(const std::string& file) {
  using namespace cheri_jni::agent;
  try {
    const AnnotatedClass found = read_annotations(file);
    if (found.name != read_class_name(file) || (!found.methods.empty() && !mentions_annotation(file))) {
      std::abort();
    }
  } catch (const cheri_jni::SetupError& error) {
    if (std::string_view(error.what()).find('\n') != std::string_view::npos) {
      std::abort();
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try_file(std::string(data, data + size));
  // Few random files get past the constant pool. So the input also serves as changes to a good one: two bytes of
  // offset, and one of value.
  std::string changed = cheri_jni::agent::testing::sample_class();
  for (std::size_t index = 0; index + 3 <= size; index += 3) {
    changed[(data[index] << 8 | data[index + 1]) % changed.size()] = static_cast<char>(data[index + 2]);
  }
  try_file(changed);
  return 0;
}
