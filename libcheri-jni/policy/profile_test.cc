#include "libcheri-jni/policy/profile.h"

#include <algorithm>
#include <set>

#include "libcheri-jni/policy/scratch_test.h"
#include "libcheri-jni/support/setup_error.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::policy {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

using ProfileTest = ScratchTest;

TEST_F(ProfileTest, GrantsNoFileOfAUserAndNoNetwork) {
  for (const char* line : {"write = ['/usr/share/x']", "connect = ['*:*']", "listen = ['*:0']", "read = ['/home']",
                           "read = ['/etc']", "read = ['/etc/shadow']", "look = ['~']", "read = ['data']",
                           "read = ['/usr/share/../../root']", "read = ['/proc/1']", "libraries = ['*']"}) {
    EXPECT_THAT([&] { parse_profile("x", line); }, ThrowsMessage<SetupError>(HasSubstr("profile x: a profile may not")))
        << line;
  }
  EXPECT_EQ(parse_profile("x", "read = ['/sys/class/tty']\nsystem_calls = ['mlock']").grants.size(), 2U);
}

TEST_F(ProfileTest, NoBuiltInOneOpensAWayOutThroughJava) {
  for (const Profile& profile : built_in_profiles()) {
    for (const Setting& grant : profile.grants) {
      for (const char* danger : {"Unsafe", "Runtime", "Process", "ClassLoader", "invoke", "newInstance", "java.io.File",
                                 "java.nio.file", "setAccessible", "getenv", "setProperty", "forName"}) {
        EXPECT_THAT(grant.value, testing::Not(HasSubstr(danger))) << profile.name;
      }
    }
  }
}

TEST_F(ProfileTest, EachBuiltInOneCanBeRecognisedAndBelongsToAGroupThatExists) {
  std::set<std::string> names;
  for (const Profile& profile : built_in_profiles()) {
    names.insert(profile.name);
  }
  for (const Profile& profile : built_in_profiles()) {
    EXPECT_TRUE(names.contains(profile.group)) << profile.name;
    EXPECT_THAT(profile.packages, testing::Not(IsEmpty())) << profile.name;
    for (const std::string& package : profile.packages) {
      EXPECT_EQ(profile_of_class(package + "A").value_or(ProfiledClass()).profile, &profile);
    }
    for (const std::string& symbol : profile.exports) {
      const auto no = [](std::string_view) { return false; };
      EXPECT_EQ(profile_of_library([&](std::string_view name) { return name == symbol; }, no), &profile);
    }
  }
}

TEST_F(ProfileTest, AShadedCopyIsAHalfOfItsOwn) {
  const auto half = [](const char* name) { return profile_of_class(name).value_or(ProfiledClass()).half; };
  EXPECT_EQ(half("io/netty/buffer/ByteBuf"), "netty");
  EXPECT_EQ(half("io/grpc/netty/shaded/io/netty/util/A"), "io/grpc/netty/shaded/netty");
  EXPECT_EQ(half("org/lmdbjava/Env"), half("com/kenai/jffi/Foreign"));
  EXPECT_EQ(half("radio/netty/A"), "");
  EXPECT_EQ(half("io/nettys/A"), "");
}

TEST_F(ProfileTest, NamesASandboxUnlessThePolicyOrAnotherLibraryHasASay) {
  const Profile profile = parse_profile("known", "");
  const auto place = [&](const std::string& tables, const std::string& earlier = "libother.so") {
    save("policy.toml", "version = 1\nlibs = '*'\n" + tables);
    const auto configuration = Configuration::parse("policy=policy.toml");
    configuration->sandbox_for_library({earlier});
    return configuration->place_for(configuration->sandbox_for_library({"libodd.so"}).value_or(""), &profile).sandbox;
  };
  EXPECT_EQ(place(""), "known");
  EXPECT_EQ(place("[sandbox.known]\nstrict = true"), "known");
  EXPECT_EQ(place("[sandbox.odd]\nstrict = true"), "odd");
  EXPECT_EQ(place("[sandbox.known]\nlibraries = 'libelse.so'"), "odd");
  EXPECT_EQ(place("", "libknown.so"), "odd");

  const auto configuration = Configuration::parse("libs=*");
  for (const char* file : {"libknown.so", "libknown_jni.so"}) {
    const std::string matched = configuration->sandbox_for_library({file}).value_or("");
    EXPECT_EQ(configuration->place_for(matched, &profile).sandbox, "known") << file;
  }
}

TEST_F(ProfileTest, GrantsOnlyToItsOwnLibraryAndNotUnderStrict) {
  const auto profile = std::ranges::find_if(built_in_profiles(), [](const Profile& each) {
    return std::ranges::count(each.grants, &key_named("read"), &Setting::key) != 0;
  });
  save("policy.toml", "version = 1\n[sandbox.wary]\nstrict = true");
  const auto configuration = Configuration::parse("policy=policy.toml");
  EXPECT_THAT(configuration->authority("any", &*profile).policy().read, testing::Not(IsEmpty()));
  EXPECT_THAT(configuration->authority("any").policy().read, IsEmpty());
  EXPECT_THAT(configuration->authority("wary", &*profile).policy().read, IsEmpty());
}

}  // namespace
}  // namespace cheri_jni::policy
