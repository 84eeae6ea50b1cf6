#include "libcheri-jni/policy/jdk_profile.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "libcheri-jni/support/setup_error.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::policy {
namespace {

struct JdkLibrary {
  std::string_view stem;
  std::string_view choice;  // The jdk= that covers it, if any.
  bool is_common_word;      // So it may be part of another library's name.
};

constexpr auto kJdkLibraries = std::to_array<JdkLibrary>({
    {"javajpeg", "jpeg", false},
    {"lcms", "lcms", false},
    {"fontmanager", "fonts", false},
    {"zip", "zip", true},
    {"awt", "", true},
    {"awt_headless", "", false},
    {"awt_xawt", "", false},
    {"java", "", true},
    {"jimage", "", false},
    {"jsound", "", false},
    {"mlib_image", "", false},
    {"net", "", true},
    {"nio", "", true},
    {"splashscreen", "", false},
    {"freetype", "fonts", true},
});

std::string file_name(const JdkLibrary& library) { return text("lib", library.stem, ".so"); }

std::string jdk_choices() {
  std::string all;
  for (const JdkProfile& profile : jdk_profiles()) {
    all += text(profile.name, ", ");
  }
  return text(all.substr(0, all.size() - 2), " or ", kAllOfJdk);
}

std::string advice_on(const JdkLibrary& library) {
  return text(file_name(library), " is the JDK's own, and patterns never cover those. ",
              library.choice.empty() ? text("The option jdk= sandboxes some of them, and takes ", jdk_choices(), '.')
                                     : text("To sandbox it, use jdk=", library.choice, '.'));
}

// "zip", from "*libzip.so*".
std::string_view stem_of_pattern(std::string_view pattern) {
  for (const std::string_view prefix : {"*", "lib", "*"}) {
    pattern.remove_prefix(pattern.starts_with(prefix) ? prefix.size() : 0);
  }
  for (const std::string_view suffix : {"*", ".so", ".", "*"}) {
    pattern.remove_suffix(pattern.ends_with(suffix) ? suffix.size() : 0);
  }
  return pattern;
}

}  // namespace

void check_jdk_choice(const std::string& value) {
  if (value != kAllOfJdk && std::ranges::count(jdk_profiles(), value, &JdkProfile::name) == 0) {
    throw SetupError(text("expected ", jdk_choices()));
  }
}

// Grants for all sandboxes were written for the application's libraries. A picture must not be a way to get at them.
Policy jdk_policy(const JdkProfile& profile, const Settings& settings) {
  Settings own;
  for (const std::string& variable : profile.environment) {
    own.push_back({"", &key_named("environment"), variable});
  }
  std::ranges::copy_if(settings, std::back_inserter(own), [](const Setting& setting) {
    return !setting.sandbox.empty() || setting.key->shape != Key::Shape::kList || setting.key->name == "environment";
  });
  Policy policy = policy_for("jdk-" + profile.name, own);
  policy.strict = true;
  std::ranges::copy(profile.java_members, std::back_inserter(policy.java_members));
  return policy;
}

std::string advice_on_jdk_libraries(const std::string& pattern) {
  constexpr std::size_t kShortestWord = 3;
  const std::string_view stem = stem_of_pattern(pattern);
  const auto* library = std::ranges::find_if(kJdkLibraries, [&](const JdkLibrary& each) {
    return each.stem == pattern || fnmatch(pattern.c_str(), file_name(each).c_str(), 0) == 0;
  });
  return library == kJdkLibraries.end() || stem.size() < kShortestWord ? "" : advice_on(*library);
}

std::string jdk_pattern_mistake(std::string_view pattern) {
  const std::string_view stem = stem_of_pattern(pattern);
  const auto* library = std::ranges::find(kJdkLibraries, stem, &JdkLibrary::stem);
  // Other libraries bring a FreeType of their own, under that very name.
  if (library == kJdkLibraries.end() || stem == "freetype" ||
      (library->is_common_word && pattern.find('*') != std::string_view::npos)) {
    return "";
  }
  return text(advice_on(*library), " If you mean another file of that name, write lib[", stem[0], ']', stem.substr(1),
              ".so.");
}

}  // namespace cheri_jni::policy
