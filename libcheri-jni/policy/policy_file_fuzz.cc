// Any file is either refused with its line, or gives a policy that learning can add to.
#include <cstdlib>

#include "libcheri-jni/policy/policy_file.h"
#include "libcheri-jni/policy/policy_writer.h"
#include "libcheri-jni/support/setup_error.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cheri_jni::policy;
  const std::string input(data, data + size);
  const std::string base = "/base/directory";
  Settings settings;
  try {
    settings = parse_policy(input, "file", base).settings;
  } catch (const cheri_jni::SetupError& error) {
    if (!std::string_view(error.what()).starts_with("file:")) {
      std::abort();
    }
    return 0;
  }
  policy_for("sqlite", settings);
  add_to_policy(input,
                {{"", &key_named("libs"), "*a*"},
                 {"", &key_named("read"), "/base/directory/a"},
                 {"sqlite", &key_named("write"), "/b"},
                 {"new", &key_named("timeout"), "1s"}},
                "file", base);
  return 0;
}
