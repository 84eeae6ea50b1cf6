#include <random>

#include "libcheri-jni/policy/grantable_calls.h"
#include "libcheri-jni/policy/library_name.h"
#include "libcheri-jni/policy/options.h"
#include "libcheri-jni/policy/scratch_test.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::policy {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::StartsWith;

using ConfigurationTest = ScratchTest;

TEST_F(ConfigurationTest, OptionsApplyToEverySandbox) {
  const auto configuration =
      Configuration::parse("path=a,path=/b,read=in, write=out/,timeout=1s,timeout=250ms,memory=1.5g,arrays=shared,");
  EXPECT_THAT(configuration->search_path(), ElementsAre(here + "/a", "/b"));
  const Policy& policy = configuration->authority("any").policy();
  EXPECT_THAT(policy.read, ElementsAre(here + "/in"));
  EXPECT_THAT(policy.write, ElementsAre(here + "/out"));
  EXPECT_EQ(policy.limits.timeout, 250ms);
  EXPECT_EQ(policy.limits.memory, 1536U << 20);
  EXPECT_EQ(policy.arrays, ArrayMode::kShared);
  EXPECT_EQ(&policy, &configuration->authority("any").policy());
}

TEST_F(ConfigurationTest, NetworkGrantsAreOptionsToo) {
  const Policy policy = policy_of("connect=127.0.0.1:*,connect=tcp:[::1]:80,listen=udp:*:8080,listen=@name*");
  EXPECT_THAT(policy.connect, ElementsAre("tcp:127.0.0.1:*", "udp:127.0.0.1:*", "tcp:[::1]:80"));
  EXPECT_THAT(policy.listen, ElementsAre("udp:*:8080", "@name*"));
  EXPECT_THAT(error_of("connect=udp:80"), StartsWith("bad option \"connect=udp:80\": expected ADDRESS:PORT"));
}

TEST_F(ConfigurationTest, AnyPathCanBeWrittenInAnOption) {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    std::string path = here + "/a";
    for (int i = 0; i < 6; ++i) {
      path += std::string_view(",\\= a~")[random() % 6];
    }
    std::filesystem::create_directory(path);
    EXPECT_THAT(policy_of(text("read=", escape_option_value(path), ",read=/b")).read, ElementsAre(path, "/b"));
  }
  EXPECT_THAT(policy_of(R"(write=/not\,yet)").write, ElementsAre("/not,yet"));
}

TEST_F(ConfigurationTest, TildeIsHomeAndDotDotAfterANameIsLeftToTheBroker) {
  setenv("HOME", "/home/someone", 1);
  EXPECT_THAT(policy_of("read=~/a,read=./~,read=link/../b").read,
              ElementsAre("/home/someone/a", here + "/~", here + "/link/../b"));
}

TEST_F(ConfigurationTest, BadOptionsNameTheCause) {
  for (const auto& [option, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"wirte=a", R"(there is no such option. Did you mean "write"?)"},
           {"verbose=1", "there is no such option. Choose from path, libs,"},
           {"strict=true", "this can only be set in a policy file"},
           {"data", "expected NAME=VALUE"},
           {"write=", "expected a path"},
           {"timeout=30", "expected a number and a unit"},
           {"timeout=-1s", "expected a number and a unit"},
           {"timeout=99999999999h", "it is too large"},
           {"memory=512", "the smallest size is 16K"},
           {"memory=lots", "expected a size"},
           {"isolation=thread", "expected process or translated"},
           {"arrays=fast", "expected auto, shared or copy"},
           {"libs=/usr/lib/libz.so", "expected a pattern for a file name"}}) {
    EXPECT_THAT(error_of(option), StartsWith(text("bad option \"", option, "\": ", cause)));
  }
}

void expect_version_1(const std::string& here) {
  setenv("CHERI_JNI_TEST_INHERITED", "passed on", 1);
  const auto configuration = Configuration::parse("policy=etc/policy.toml");
  EXPECT_THAT(configuration->search_path(), ElementsAre(here + "/etc/sandboxes", "/opt/app/native"));
  EXPECT_EQ(configuration->sandbox_for_library({"libsqlitejdbc.so"}), "sqlite");
  EXPECT_EQ(configuration->sandbox_for_library({"libzstd.so"}), "zstd");
  EXPECT_TRUE(configuration->may_load_unsandboxed("/tmp/libok123.so", {}));
  EXPECT_TRUE(configuration->may_load_unsandboxed("/opt/app/lib/liba.so", {}));
  EXPECT_FALSE(configuration->may_load_unsandboxed("/opt/app/lib/../liba.so", {}));
  EXPECT_FALSE(configuration->may_load_unsandboxed("/libok/liba.so", {}));

  const Policy& policy = configuration->authority("sqlite").policy();
  EXPECT_THAT(policy.libraries, ElementsAre("*sqlitejdbc*"));
  EXPECT_EQ(policy.sandbox_file, here + "/etc/sandboxes/sqlite.sandbox");
  EXPECT_THAT(policy.read, ElementsAre("/usr/share/zoneinfo", here + "/etc/résumés and letters"));
  EXPECT_THAT(policy.write, ElementsAre(here + "/etc/data", here + "/shared/cache"));
  EXPECT_THAT(policy.look, ElementsAre("/srv"));
  EXPECT_THAT(policy.connect, ElementsAre("127.0.0.1:5432", "[::1]:*"));
  EXPECT_THAT(policy.listen, ElementsAre("*:8080"));
  EXPECT_THAT(policy.environment,
              ElementsAre(Pair("CHERI_JNI_TEST_INHERITED", "passed on"), Pair("LANG", "C"), Pair("OPTIONS", "a=b")));
  EXPECT_THAT(policy.system_calls, ElementsAre("getuid", "uname"));
  EXPECT_THAT(policy.java_classes, ElementsAre("org.sqlite.Function$Aggregate"));
  EXPECT_THAT(policy.java_members, ElementsAre("java.lang.System.getenv", "java.sql.SQLException.<init>"));
  EXPECT_TRUE(policy.strict && policy.sweep_references && policy.log_sloppy_jni);
  EXPECT_EQ(policy.arrays, ArrayMode::kCopy);
  EXPECT_EQ(policy.limits.timeout, 90s);
  EXPECT_EQ(policy.limits.memory, 2UL << 30);
  EXPECT_EQ(policy.limits.stack, 256U << 10);
  EXPECT_EQ(policy.limits.references, 1000U);
  EXPECT_EQ(policy.limits.instances, 7U);

  const Policy& other = configuration->authority("other").policy();
  EXPECT_THAT(other.read, ElementsAre("/usr/share/zoneinfo"));
  EXPECT_THAT(other.write, IsEmpty());
  EXPECT_THAT(other.named_paths, testing::Contains(here + "/etc/data"));
  EXPECT_FALSE(other.strict);
  EXPECT_EQ(other.limits.timeout, 30s);
}

TEST_F(ConfigurationTest, Version1KeepsItsMeaningHoweverItIsSaved) {
  const std::string contents = read_policy_text(CHERI_JNI_SOURCE "/libcheri-jni/policy/version-1.toml");
  std::string windows = "\xEF\xBB\xBF";
  for (const char character : contents) {
    windows += text(character == '\n' ? "\r" : "", character);
  }
  for (const std::string& saved : {contents, windows, contents.substr(0, contents.size() - 1)}) {
    save("etc/policy.toml", saved);
    expect_version_1(here);
  }
}

TEST_F(ConfigurationTest, OwnTableBeatsOptionsWhichBeatDefaults) {
  save("a.toml", "version = 1\n[defaults]\ntimeout = '1s'\nmemory = '1M'\nread = '/a'\n[sandbox.x]\ntimeout = '2s'");
  save("b.toml", "version = 1\n[defaults]\nmemory = '2M'\nread = ['/b', '/a']");
  const std::string options = "timeout=3s,read=/c,policy=a.toml,policy=b.toml";
  EXPECT_EQ(policy_of(options, "x").limits.timeout, 2s);
  EXPECT_EQ(policy_of(options, "y").limits.timeout, 3s);
  EXPECT_EQ(policy_of(options).limits.memory, 2U << 20);
  EXPECT_THAT(policy_of(options).read, ElementsAre("/a", "/b", "/c"));
}

TEST_F(ConfigurationTest, BadFilesNameTheFileLineAndCause) {
  const std::string head = "version = 1\n[sandbox.x]\n";
  for (const auto& [contents, error] : std::initializer_list<std::pair<std::string, const char*>>{
           {"", "1: the file must start with the line: version = 1"},
           {"\nversion = 2", "2: this cheri-jni reads only version = 1"},
           {"\xFF\xFEv", "1: the file is in UTF-16"},
           {"version = '1'", "1: version must be a whole number, without quotes"},
           {"```toml\nversion = 1\n```", "1: not valid TOML: this line is a Markdown fence"},
           {"version\u00A0= 1", "1: not valid TOML: it has a no-break space"},
           {head + "read = [“a”]", "3: not valid TOML: it has curly quotes"},
           {"# a\rversion = 1\r", "1: not valid TOML: lines end in CR alone"},
           {head + "[:", "3: not valid TOML"},
           {head + "[sandbox.café]", "3: not valid TOML"},
           {head + "read = ['a'", "3: not valid TOML"},
           {head + "read = 'caf\xE9'", "3: not valid TOML"},
           {head + "read = 'a'\nread = 'b'", "4: not valid TOML"},
           {head + "java-members = []", R"(3: unknown key "java-members". Did you mean "java_members"?)"},
           {"version = 1\n[sandboxes.x]", R"(2: unknown key "sandboxes". Did you mean "sandbox"?)"},
           {"version = 1\nread = []", "2: read belongs under [defaults] or [sandbox.NAME]"},
           {"version = 1\n[defaults]\nlibraries = []", "3: libraries belongs under [sandbox.NAME]"},
           {"version = 1\n[sandbox.'*']", "2: expected one sandbox's name"},
           {"version = 1\n[sandbox]\nread = []", "3: expected a table"},
           {head + "path = []", "3: path belongs above the first table"},
           {head + "strict = 'true'", "3: strict must be true or false"},
           {head + "write = [\n'a',\n7]", "5: write must be a list of strings"},
           {head + R"(write = "a\u0000b")", R"(3: bad value "a\x00b" for write: it contains a NUL)"},
           {head + "sandbox_file = 7", "3: sandbox_file must be a string"},
           {head + "timeout = 30", R"(3: bad value "30" for timeout: expected a number and a unit)"},
           {head + "instances = 0", R"(3: bad value "0" for instances: expected a whole number above zero)"},
           {head + "connect = 'db:5432'", R"(3: bad value "db:5432" for connect: the address must be numeric)"},
           {head + "listen = '*:65536'", R"(3: bad value "*:65536" for listen: the port must be a number)"},
           {head + "system_calls = 'execve'", R"(3: bad value "execve" for system_calls: a policy cannot grant)"},
           {head + "java_classes = 'java.io.*'", R"(3: bad value "java.io.*" for java_classes: expected a class)"},
           {head + "java_members = 'exit'", R"(3: bad value "exit" for java_members: expected CLASS.MEMBER)"},
           {head + "java_members = 'java.lang.System.getProperty:'",
            R"(3: bad value "java.lang.System.getProperty:" for java_members: expected one key)"},
           {head + "java_members = 'java.lang.System.getProperty:app.*'",
            R"(3: bad value "java.lang.System.getProperty:app.*" for java_members: expected one key)"},
           {head + "environment = '=a'", R"(3: bad value "=a" for environment: expected NAME=VALUE)"},
           {head + std::string(2000, '.'), "3: the line is too long"},
           {head + std::string(2 << 20, '#'), "3: the file is larger than the limit of 1 MiB"}}) {
    save("p.toml", contents);
    EXPECT_THAT(error_of("policy=p.toml"), StartsWith(text("p.toml:", error)));
  }
  EXPECT_EQ(error_of("policy=none"), "cannot read the policy file " + here + "/none: No such file or directory");
  EXPECT_THAT(error_of("policy=."), HasSubstr("Is a directory"));
  save("p.toml", head + "sandbox_file = 'x.sandbox'");
  EXPECT_THAT(error_of("policy=p.toml"), StartsWith("[sandbox.x] has a sandbox_file, but no libraries"));
}

TEST_F(ConfigurationTest, LibrariesGetShortNamesThatLast) {
  for (const auto& [file, name] : std::initializer_list<std::pair<const char*, const char*>>{
           {"sqlite-3.54.1.0-f47ac10b-58cc-4372-a567-0e02b2c3d479-libsqlitejdbc.so", "sqlite"},
           {"libsort7c9e6679f42540de944be07fc1f90ae7.so", "sort"},
           {"libduckdb_java12345678901234567890.so", "duckdb_java"},
           {"libzstd-jni-1.5.7-612345678901234567890.so", "zstd-jni"},
           {"liblz4-java-9876543210987654321.so", "lz4-java"},
           {"libduckdb_java1234567890123456789.so", "duckdb_java"},
           {"libconscrypt_openjdk_jni-linux-x86_641766656400000.so", "conscrypt_openjdk_jni"},
           {"f47ac10b-58cc-4372-a567-0e02b2c3d479-libcodec.so", "codec"},
           {"libsqlite3.so.0", "sqlite3"},
           {"lib.so", "library"}}) {
    EXPECT_EQ(short_library_name(file), name);
  }
}

TEST_F(ConfigurationTest, DifferentLibrariesGetDifferentSandboxes) {
  save("p.toml", "version = 1\n[sandbox.taken]\nlibraries = ['libspecial.so']");
  const auto configuration = Configuration::parse("libs=lib*,policy=p.toml");
  EXPECT_EQ(configuration->sandbox_for_library({"libcodec-1.0-123456789.so"}), "codec");
  EXPECT_EQ(configuration->sandbox_for_library({"libcodec-2.0-123456789.so"}), "codec-2");
  EXPECT_EQ(configuration->sandbox_for_library({"libcodec-1.0-987654321.so"}), "codec");
  EXPECT_EQ(configuration->sandbox_for_library({"libspecial.so"}), "taken");
  EXPECT_EQ(configuration->sandbox_for_library({"libtaken.so"}), "taken-2");
  EXPECT_EQ(configuration->sandbox_for_library({"other.so"}), std::nullopt);
}

TEST_F(ConfigurationTest, RefusesUnsandboxedLibrariesOnlyWhenAskedAndLearnsThem) {
  EXPECT_TRUE(Configuration::parse("")->may_load_unsandboxed("/tmp/liba.so", {}));
  save("p.toml", "version = 1\nrefuse_unsandboxed = true");
  const auto enforcing = Configuration::parse("policy=p.toml");
  EXPECT_FALSE(enforcing->may_load_unsandboxed("/tmp/liba123456.so", {}));
  EXPECT_FALSE(enforcing->may_load_unsandboxed("/tmp/liba654321.so", {}));
  EXPECT_EQ(logged(),
            "cheri-jni: refused to load /tmp/liba123456.so outside a sandbox. To sandbox it, add libs = [\"liba*.so\"] "
            "at the top of the policy file; to trust it, add trusted_libs = [\"liba*.so\"].\n");

  const auto learning = Configuration::parse("policy=p.toml,learn=p.toml");
  EXPECT_TRUE(learning->may_load_unsandboxed("/tmp/lib[*]123456.so", {}));
  learning->finish();
  EXPECT_TRUE(Configuration::parse("policy=p.toml")->may_load_unsandboxed("/tmp/lib[*]654321.so", {}));
  EXPECT_FALSE(Configuration::parse("policy=p.toml")->may_load_unsandboxed("/tmp/liba.so", {}));
}

TEST_F(ConfigurationTest, WarnsOfPatternsThatMatchedNothing) {
  save("p.toml", "version = 1\n[sandbox.x]\nlibraries = ['*b*']");
  const auto configuration = Configuration::parse("libs=*a*,libs=*z*,policy=p.toml");
  EXPECT_EQ(configuration->sandbox_for_library({"a.so"}), "a");
  configuration->finish();
  EXPECT_EQ(logged(),
            "cheri-jni: no library matched *b* under [sandbox.x], so that pattern sandboxed nothing.\n"
            "cheri-jni: no library matched libs=*z*, so that pattern sandboxed nothing.\n");
}

TEST_F(ConfigurationTest, WarnsOfATableThatMayBeMisspelt) {
  save("p.toml", "version = 1\n[sandbox.othr]\nstrict = true\n[sandbox.sqlitejdbc]\ntimeout = '1s'");
  const auto configuration = Configuration::parse("policy=p.toml");
  configuration->authority("image");
  EXPECT_EQ(logged(), "");
  configuration->authority("other");
  EXPECT_EQ(
      logged(),
      "cheri-jni: sandbox \"other\" has no table in the policy. If [sandbox.othr] is meant for it, rename that to "
      "[sandbox.other].\n");
  configuration->authority("sqlite");
  EXPECT_THAT(logged(), HasSubstr("If [sandbox.sqlitejdbc] is meant for it"));
  configuration->authority("sqlitejdbc");
  configuration->finish();
  EXPECT_EQ(logged(),
            "cheri-jni: [sandbox.othr] applied to no sandbox. These had no table: \"image\", \"other\", \"sqlite\".\n");

  const auto partly_used = Configuration::parse("policy=p.toml");
  partly_used->authority("othr");
  partly_used->finish();
  EXPECT_EQ(logged(), "");
}

TEST_F(ConfigurationTest, AMistakenPathStopsAnOptionAndWarnsInAFile) {
  for (const auto& [path, cause] :
       std::initializer_list<std::pair<const char*, const char*>>{{"data/*", "wildcards are not expanded"},
                                                                  {"logs/**/a.txt", "wildcards are not expanded"},
                                                                  {"a<number>-<random>", "the only placeholders are"},
                                                                  {" data", "a space at the start or end"},
                                                                  {" /etc", "a space at the start or end"},
                                                                  {"data ", "a space at the start or end"},
                                                                  {"a:b", "it is one name, not a list"},
                                                                  {"a;b", "it is one name, not a list"},
                                                                  {"$HOME/a", "variables are not expanded"},
                                                                  {"%TEMP%", "variables are not expanded"},
                                                                  {"\"a/b\"", "the quotes are part of the name"},
                                                                  {"“a”", "the quotes are part of the name"},
                                                                  {"~someone/a", "only ~/ is expanded"},
                                                                  {"file:///srv", "it is a URL"},
                                                                  {"data\r", "it has a tab, a line end"},
                                                                  {"a\\b", "a backslash does not separate names"},
                                                                  {"a\u00A0b", "it has a no-break space"}}) {
    SCOPED_TRACE(path);
    const std::string warning = text("\" does not exist: ", cause);
    for (const char* option : {"read", "write", "look", "path"}) {
      EXPECT_THAT(error_of(text(option, '=', path)), HasSubstr(text("\": there is no such path: ", cause)));
    }
    for (const char* option : {"policy", "learn"}) {
      error_of(text(option, '=', path));
      EXPECT_THAT(logged(), testing::AllOf(StartsWith(text("cheri-jni: ", option, " \"")), HasSubstr(warning)));
    }
    std::filesystem::create_directories(path);
    EXPECT_THAT(policy_of(text("read=", path, "/new")).read, ElementsAre(StartsWith(here)));
    EXPECT_EQ(logged(), "");
  }
  save("etc/p.toml", "version = 1\n[defaults]\nread = ['in/*', 'not there yet', \"it's\"]");
  EXPECT_THAT(policy_of("policy=etc/p.toml").read, testing::SizeIs(3));
  EXPECT_EQ(logged(),
            "cheri-jni: etc/p.toml: read \"in/*\" does not exist: wildcards are not expanded in a path. Name the "
            "directory, which covers all that is under it.\n");
}

TEST_F(ConfigurationTest, APatternThatCannotMatchIsAnErrorInAnOption) {
  for (const auto& [pattern, cause] :
       std::initializer_list<std::pair<const char*, const char*>>{{" *a*", "a space at the start or end"},
                                                                  {"*a* ", "a space at the start or end"},
                                                                  {"'*a*'", "the quotes are part"},
                                                                  {"*a*:*b*", "it is one name"},
                                                                  {"*a* *b*", "it is one name"},
                                                                  {"$LIBS", "variables are not expanded"},
                                                                  {".*a.*", "it is a regular expression"},
                                                                  {"lib[a", "it ends in an open bracket"}}) {
    EXPECT_THAT(error_of(text("libs=", pattern)), HasSubstr(text("it can match no library: ", cause)));
  }
  EXPECT_EQ(Configuration::parse("libs=a[:]b\\$ c*")->sandbox_for_library({"a:b$ c.so"}), "a:b$_c");
}

TEST_F(ConfigurationTest, AFileWithSuchAPatternOpensWarnsAndConfinesButTrustsNoMore) {
  save("p.toml", "version = 1\nlibs = ' *one*;\"*two*\"'\nrefuse_unsandboxed = true\ntrusted_libs = 'libok.so '");
  const auto configuration = Configuration::parse("policy=p.toml");
  EXPECT_THAT(logged(), testing::ContainsRegex("p.toml: libs .* can match no library as written: a space.*\n"
                                               ".*p.toml: trusted_libs .* can match no library"));
  EXPECT_EQ(configuration->sandbox_for_library({"libone.so"}), "one");
  EXPECT_EQ(configuration->sandbox_for_library({"libtwo.so"}), "two");
  EXPECT_EQ(configuration->sandbox_for_library({"libthree.so"}), std::nullopt);
  EXPECT_FALSE(configuration->may_load_unsandboxed("/libok.so", {}));
}

TEST_F(ConfigurationTest, AnyNameOfALibraryMatchesAndTheFirstThatDoesNamesItsSandbox) {
  const auto options = Configuration::parse("libs=*codec*,libs=snappy");
  EXPECT_EQ(options->sandbox_for_library({"x123456.tmp", "libcodec.so.1"}), "codec");
  EXPECT_EQ(options->sandbox_for_library({"app-123456-libcodec.so", "libcodec.so.1"}), "app");
  EXPECT_EQ(options->sandbox_for_library({"libsnappy.so.1"}), "snappy");
  EXPECT_TRUE(options->needs_other_names({"x123456.tmp"}));
  EXPECT_FALSE(options->needs_other_names({"libcodec.so"}));
  EXPECT_FALSE(Configuration::parse("")->needs_other_names({"x123456.tmp"}));

  save("p.toml", "version = 1\nlibs = '*'\n[sandbox.own]\nlibraries = 'libcodec.so'");
  const auto table = Configuration::parse("policy=p.toml");
  EXPECT_TRUE(table->needs_other_names({"x123456.tmp"}));
  EXPECT_EQ(table->sandbox_for_library({"x123456.tmp", "libcodec.so"}), "own");
}

TEST_F(ConfigurationTest, SizesMayBeWrittenAsKubernetesDoes) {
  EXPECT_EQ(policy_of("memory=64Ki").limits.memory, 64UL << 10);
  EXPECT_EQ(policy_of("memory=512Mi").limits.memory, 512UL << 20);
  EXPECT_EQ(policy_of("memory=1.5Gi").limits.memory, 3UL << 29);
  EXPECT_EQ(policy_of("memory=1Ti").limits.memory, 1UL << 40);
}

TEST_F(ConfigurationTest, TheReferenceHasEveryKeyAndEverySystemCall) {
  const std::string reference = read_policy_text(CHERI_JNI_SOURCE "/docs/policy.md");
  for (const Key& key : keys()) {
    EXPECT_THAT(reference, testing::ContainsRegex(text("\n[|] [^|]*`", key.name, "`[^|]*[|]"))) << key.name;
  }
  for (const std::string_view call : kGrantableSystemCalls) {
    EXPECT_THAT(read_policy_text(CHERI_JNI_SOURCE "/docs/system-calls.md"), HasSubstr(text('`', call, '`')));
  }
}

}  // namespace
}  // namespace cheri_jni::policy
