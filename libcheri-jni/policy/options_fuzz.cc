// Any options are either refused with a message fit for a log, or give a policy.
#include <cstdlib>

#include "libcheri-jni/policy/library_name.h"
#include "libcheri-jni/policy/options.h"
#include "libcheri-jni/support/setup_error.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cheri_jni::policy;
  const std::string input(data, data + size);
  if (short_library_name(input).empty()) {
    std::abort();
  }
  Options options;
  try {
    options = parse_options(input, "/base/directory");
  } catch (const cheri_jni::SetupError& error) {
    if (std::string_view(error.what()).find('\n') != std::string_view::npos) {
      std::abort();
    }
  }
  for (const std::string& path : policy_for("x", options.settings).write) {
    if (!path.starts_with('/')) {
      std::abort();
    }
  }
  return 0;
}
