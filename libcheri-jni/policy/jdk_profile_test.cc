#include "libcheri-jni/policy/jdk_profile.h"

#include "libcheri-jni/policy/scratch_test.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::policy {
namespace {

class JdkProfileTest : public ScratchTest {
 protected:
  static std::vector<std::string> chosen(const std::string& options) {
    const auto configuration = Configuration::parse(options);
    std::vector<std::string> names;
    for (const JdkProfile& profile : jdk_profiles()) {
      if (const Authority* authority = configuration->jdk_authority(profile)) {
        names.push_back(authority->policy().name);
      }
    }
    return names;
  }
};

TEST_F(JdkProfileTest, OptionsAndFilesAddUp) {
  save("p.toml", "version = 1\njdk = [\"lcms\"]");
  EXPECT_THAT(chosen("libs=*"), testing::IsEmpty());
  EXPECT_THAT(chosen("jdk=zip,policy=p.toml,jdk=jpeg"), testing::ElementsAre("jdk-jpeg", "jdk-lcms", "jdk-zip"));
  EXPECT_THAT(chosen("jdk=all"), testing::ElementsAre("jdk-fonts", "jdk-jpeg", "jdk-lcms", "jdk-zip"));
}

TEST_F(JdkProfileTest, AnUnknownValueListsTheRightOnes) {
  EXPECT_EQ(error_of("jdk=png"), R"(bad option "jdk=png": expected fonts, jpeg, lcms, zip or all)");
  save("p.toml", "version = 1\njdk = [\"zip\", \"font\"]");
  EXPECT_EQ(error_of("policy=p.toml"), R"(p.toml:2: bad value "font" for jdk: expected fonts, jpeg, lcms, zip or all)");
}

TEST_F(JdkProfileTest, ADomainCannotChoose) {
  EXPECT_THAT([] { Configuration::parse_for_all_libraries("jdk=zip"); },
              testing::ThrowsMessage<SetupError>(testing::StartsWith("jdk= is for the whole JVM")));
}

TEST_F(JdkProfileTest, LimitsApplyButOthersGrantsDoNot) {
  save("p.toml",
       "version = 1\n[defaults]\njava_classes = [\"a.B\"]\nsystem_calls = [\"uname\"]\nenvironment = [\"A=b\"]\n"
       "[sandbox.jdk-fonts]\nmemory = \"1G\"\nstrict = false\nlook = [\"/own\"]");
  const auto configuration =
      Configuration::parse("jdk=fonts,policy=p.toml,write=data,read=/,connect=*:80,isolation=translated,timeout=1s");
  const Policy& policy = configuration->jdk_authority(jdk_profiles().front())->policy();
  EXPECT_TRUE(policy.read.empty() && policy.write.empty() && policy.connect.empty());
  EXPECT_TRUE(policy.java_classes.empty() && policy.system_calls.empty());
  EXPECT_TRUE(policy.strict);
  EXPECT_THAT(policy.look, testing::ElementsAre("/own"));
  EXPECT_EQ(policy.environment.at("A"), "b");
  EXPECT_EQ(policy.isolation, Isolation::kTranslated);
  EXPECT_EQ(policy.limits.timeout, std::chrono::seconds(1));
  EXPECT_EQ(policy.limits.memory, 1U << 30);
}

TEST_F(JdkProfileTest, NoPolicyCanSpellAProfilesGrant) {
  for (const JdkProfile& profile : jdk_profiles()) {
    for (const std::string& member : profile.java_members) {
      EXPECT_THROW(make_setting("", key_named("java_members"), member, "/"), SetupError) << member;
    }
  }
}

TEST_F(JdkProfileTest, APatternThatNamesTheJdksLibraryIsAnError) {
  for (const auto& [pattern, cure] : {std::pair{"*javajpeg*", "use jdk=jpeg."},
                                      {"liblcms.so", "use jdk=lcms."},
                                      {"libfontmanager*", "use jdk=fonts."},
                                      {"zip", "use jdk=zip. If you mean another file of that name, write lib[z]ip.so."},
                                      {"libnet.so", "jdk= sandboxes some of them, and takes fonts, jpeg, lcms"}}) {
    EXPECT_THAT(error_of(text("libs=", pattern)), testing::HasSubstr(cure));
  }
  for (const char* pattern : {"*", "*.so", "lib*", "*zip*", "*jpeg*", "lib[z]ip.so", "libfreetype.so", "lcms2"}) {
    EXPECT_EQ(error_of(text("libs=", pattern)), "accepted");
  }
  save("p.toml", "version = 1\nlibs = [\"javajpeg\"]");
  EXPECT_EQ(error_of("policy=p.toml"), "accepted");
  EXPECT_THAT(logged(), testing::HasSubstr("use jdk=jpeg."));
}

TEST_F(JdkProfileTest, AWiderPatternIsReportedIfItMatchedNoOtherLibrary) {
  const auto configuration = Configuration::parse("libs=*jpeg*,libs=*zip*,libs=*.so");
  EXPECT_EQ(configuration->sandbox_for_library({"libbzip2.so.1"}), "bzip2");
  configuration->finish();
  EXPECT_EQ(logged(),
            "cheri-jni: no library matched libs=*jpeg*, so that pattern sandboxed nothing. libjavajpeg.so is the JDK's "
            "own, and patterns never cover those. To sandbox it, use jdk=jpeg.\n"
            "cheri-jni: no library matched libs=*.so, so that pattern sandboxed nothing.\n");
}

}  // namespace
}  // namespace cheri_jni::policy
