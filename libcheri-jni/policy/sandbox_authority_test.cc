#include <fcntl.h>
#include <sys/file.h>

#include <random>

#include "libcheri-jni/policy/path.h"
#include "libcheri-jni/policy/scratch_test.h"
#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::policy {
namespace {

using enum Request::Kind;
using testing::EndsWith;
using testing::HasSubstr;

class AuthorityTest : public ScratchTest {
 protected:
  // Returns the text of the file, without the comment that a new one starts with.
  static std::string learn(const std::vector<Request>& requests, const std::string& options = "",
                           const std::vector<std::string>& looked_at = {}) {
    const auto configuration = Configuration::parse("learn=p.toml," + options);
    for (const Request& request : requests) {
      EXPECT_TRUE(configuration->authority("x").learn_or_deny(request));
    }
    for (const std::string& path : looked_at) {
      EXPECT_TRUE(configuration->authority("x").learn_or_deny_look(path));
    }
    configuration->finish();
    const std::string contents = read_policy_text("p.toml");
    return contents.substr(contents.starts_with("# Learned") ? contents.find('\n') + 1 : 0);
  }

  [[nodiscard]] Request existing(Request::Kind kind, const std::string& name) const {
    save(name);
    return {kind, here + '/' + name};
  }
};

TEST_F(AuthorityTest, EachDenialIsLoggedOnceWithItsCure) {
  const auto configuration = Configuration::parse("");
  const std::string in_file = " under [sandbox.x] in the policy file.";
  for (const auto& [request, line] : std::initializer_list<std::pair<Request, std::string>>{
           {{kWritePath, here + "/data/app.db"}, "write data/app.db. To allow it, add write=data."},
           {{kWritePath, here + "/app.db"}, "write app.db. To allow it, add write=app.db."},
           {{kWritePath, "/tmp/a"}, "write /tmp/a. To allow it, add write=/tmp/a."},
           {{kWritePath, "/tmp"}, "write /tmp. That takes a broad grant, so give the library a directory of its own."},
           {{kWritePath, here, true}, text("write ", here, ". To allow it, add look=", here, '.')},
           {{kReadPath, "/", true}, "read /. To allow it, add look=/."},
           {{kReadPath, "/etc/a,b"}, "read /etc/a,b. To allow it, add read=/etc/a\\,b."},
           {{kReadPath, "/a\n\x1b[2J\xFF"}, R"(read /a\x0a\x1b[2J\xff.)"},
           {{kSystemCall, "getuid"}, R"(call getuid. To allow it, add system_calls = ["getuid"])" + in_file},
           {{kConnect, "[::1]:80"}, "connect to [::1]:80. To allow it, add connect=[::1]:80."},
           {{kConnect, "udp:[::1]:45678"}, "connect to udp:[::1]:45678. To allow it, add connect=udp:[::1]:*."},
           {{kListen, "@app-1234567"}, "listen on @app-1234567. To allow it, add listen=@app-*."},
           {{kListen, "0.0.0.0:0"}, "listen on 0.0.0.0:0. To allow it, add listen=0.0.0.0:0."},
           {{kJavaMember, "a.B.<init>"},
            R"(use a.B.<init>. To allow it, add java_members = ["a.B.<init>"])" + in_file}}) {
    EXPECT_FALSE(configuration->authority("x").learn_or_deny(request));
    EXPECT_FALSE(configuration->authority("x").learn_or_deny(request));
    EXPECT_EQ(logged(), "cheri-jni: sandbox \"x\" may not " + line + '\n');
  }
  EXPECT_FALSE(configuration->authority("x").learn_or_deny_look("/etc"));
  EXPECT_THAT(logged(), EndsWith("may not look at /etc. To allow it, add look=/etc.\n"));
  std::filesystem::create_directory("data");
  EXPECT_FALSE(configuration->authority("x").learn_or_deny_look(here + "/data"));
  EXPECT_THAT(logged(), EndsWith("add look=data. To let it open files there, add read=data or write=data.\n"));
}

TEST_F(AuthorityTest, ASandboxCannotFloodTheLog) {
  const auto configuration = Configuration::parse("");
  for (int i = 0; i < 1000; ++i) {
    EXPECT_FALSE(configuration->authority("x").learn_or_deny({kReadPath, text('/', i)}));
  }
  const std::string lines = logged();
  EXPECT_EQ(std::ranges::count(lines, '\n'), 101);
  EXPECT_THAT(lines, EndsWith("has had 100 different denials. Further ones are not logged.\n"));
}

TEST_F(AuthorityTest, LearnsTheSmallestPolicyAndWarns) {
  EXPECT_EQ(learn({existing(kWritePath, "data/app.db"),
                   {kWritePath, here + "/data/app.db-journal"},
                   existing(kReadPath, "data/app.db"),
                   existing(kWritePath, "logs/only.txt"),
                   existing(kReadPath, "etc/one"),
                   existing(kReadPath, "fonts/a"),
                   existing(kReadPath, "fonts/b"),
                   existing(kReadPath, "fonts/c"),
                   existing(kReadPath, "fonts/d"),
                   {kSystemCall, "uname"},
                   {kConnect, "127.0.0.1:80"},
                   {kJavaMember, "a.B.c"}},
                  "libs=*a*,timeout=5s", {"/", here, here + "/data", here + "/seen"}),
            R"(version = 1
libs = ["*a*"]

[defaults]
timeout = "5s"

[sandbox.x]
look = ["seen"]
read = ["etc/one", "fonts"]
write = ["data", "logs/only.txt"]
connect = ["127.0.0.1:80"]
system_calls = ["uname"]
java_members = ["a.B.c"]
)");
  EXPECT_THAT(logged(), HasSubstr("learn= enforces no policy"));
}

TEST_F(AuthorityTest, NeverFoldsIntoTheWorkingDirectoryOrDevicesIntoTheirs) {
  EXPECT_THAT(learn({existing(kWritePath, "a.db"), {kWritePath, here + "/a.db-journal"}, {kReadPath, "/dev/full"}},
                    "read=/dev"),
              EndsWith("read = [\"/dev/full\"]\nwrite = [\"a.db\", \"a.db-journal\"]\n"));
}

TEST_F(AuthorityTest, StandardInputIsLearnedByItsName) {
  EXPECT_THAT(learn({{kReadPath, kStandardInputPath}}), EndsWith("read = [\"/dev/stdin\"]\n"));
}

TEST_F(AuthorityTest, ARandomNameIsLearnedAsItsDirectory) {
  EXPECT_THAT(learn({existing(kWritePath, "out/report-1766656400.txt"), {kWritePath, here + "/work/tmpA9xQ2z"}}),
              EndsWith("write = [\"out\", \"work\"]\n"));
}

TEST_F(AuthorityTest, ARandomNameInABroadDirectoryIsLearnedAsAPattern) {
  const std::vector<Request> requests = {existing(kWritePath, "app8231907/a.db"),
                                         existing(kWritePath, "report-20261225.csv"),
                                         {kWritePath, here + "/sortA9xQ2z"},
                                         existing(kReadPath, "in-123e4567-e89b-12d3-a456-426614174000/model")};
  const std::string expected = R"(look = ["lib<number>.so"]
read = ["in-<number>/model"]
write = ["app<number>/a.db", "report-<number>.csv", "sort<XXXXXX>"]
)";
  EXPECT_THAT(learn(requests, "", {here + "/lib99999.so"}), EndsWith(expected));
  EXPECT_THAT(learn(requests, "policy=p.toml"), EndsWith(expected));
  EXPECT_THAT(logged(), testing::Not(testing::AnyOf(HasSubstr("too broad"), HasSubstr("does not exist"))));
}

TEST_F(AuthorityTest, ANumberThatIsNotThisRunsIsLearnedExactly) {
  EXPECT_THAT(learn({{kReadPath, "/usr/share/user12345"}, existing(kReadPath, "myReport.txt")}),
              EndsWith("read = [\"myReport.txt\", \"/usr/share/user12345\"]\n"));
}

TEST_F(AuthorityTest, AnOrdinaryNameBesideTheApplicationIsLearnedExactly) {
  EXPECT_THAT(learn({existing(kWritePath, "app2.db"), {kWritePath, here + "/app2.db-journal"}}),
              EndsWith("write = [\"app2.db\", \"app2.db-journal\"]\n"));
  EXPECT_THAT(logged(), testing::Not(HasSubstr("too broad")));
}

TEST_F(AuthorityTest, NoNameLearnsABroadDirectory) {
  std::filesystem::create_directories("a/home");
  std::filesystem::create_directory_symlink("a/home", "link");
  setenv("HOME", (here + "/link").c_str(), 1);
  save("etc/old.toml", "version = 1");
  std::filesystem::create_directory("classes");
  std::filesystem::create_directory("shared");
  std::filesystem::permissions("shared", std::filesystem::perms::sticky_bit, std::filesystem::perm_options::add);
  for (const std::string& directory :
       {here, here + "/a", here + "/a/home", here + "/etc", here + "/classes", here + "/shared"}) {
    for (const std::string_view name : {"", "/20261225.csv", "/A9xQ2z", "/\xFF"}) {
      std::filesystem::remove("p.toml");
      learn({{kWritePath, text(directory, name)}, {kWritePath, directory + "/one"}, {kReadPath, text(directory, name)}},
            "policy=etc/old.toml,path=classes");
      EXPECT_THAT(logged(),
                  HasSubstr(text("may need all of \"", written_path(directory, here), "\", which is too broad")));
      const Policy policy = policy_of("policy=p.toml");
      EXPECT_THAT(policy.write, testing::Contains(directory + "/one"));
      EXPECT_THAT(policy.write, testing::Each(testing::StartsWith(directory + '/')));
      EXPECT_THAT(policy.read, testing::IsEmpty());
    }
  }
}

TEST_F(AuthorityTest, AWrittenLinkIsNeverLearnedAsWhereItLeads) {
  std::filesystem::create_directory("out");
  std::filesystem::create_directory_symlink(".", "self");
  std::filesystem::create_directory_symlink("..", "out/up");
  EXPECT_THAT(learn({{kWritePath, here + "/self"}, {kWritePath, here + "/out/up"}}), EndsWith("write = [\"out\"]\n"));
}

TEST_F(AuthorityTest, ALookIsLearnedAsALook) {
  std::vector<std::string> looked_at = {"/", here + "/keys", here + "/listed/file"};
  for (const char* name : {"a", "b", "c", "d"}) {
    looked_at.push_back(here + "/many/" + name);
  }
  EXPECT_THAT(learn({{kReadPath, here, true},
                     {kReadPath, here + "/listed", true},
                     {kWritePath, here + "/in/file", true},
                     existing(kReadPath, "in/file"),
                     {kWritePath, here + "/out/file", true},
                     existing(kWritePath, "out/file")},
                    "", looked_at),
              EndsWith(R"(look = [".", "in/file", "listed", "many"]
read = ["in/file"]
write = ["out/file"]
)"));
}

TEST_F(AuthorityTest, ALockOnItsDirectoryDoesNotKeepThePolicyFromBeingWritten) {
  const Descriptor directory(open(".", O_RDONLY | O_CLOEXEC));
  ASSERT_EQ(flock(directory.get(), LOCK_SH), 0);
  EXPECT_THAT(learn({{kSystemCall, "uname"}}), HasSubstr("uname"));
  EXPECT_THAT(logged(), HasSubstr("stays locked"));
}

TEST_F(AuthorityTest, KeepsAnExistingFileWithItsCommentsAndLineEndings) {
  save("p.toml",
       "\xEF\xBB\xBFversion = 1 # é\r\n[defaults]\r\ntimeout = '1s' # brief\r\n[sandbox.x] # ours\r\n"
       "read = ['/é'] # why\r\nconnect = '*:1'\r\njava_classes = ['a.B']\r\n");
  const std::vector<Request> requests = {{kReadPath, "/é/under"},
                                         {kReadPath, "/new"},
                                         {kConnect, "127.0.0.1:2"},
                                         {kJavaMember, "a.B.c"},
                                         {kSystemCall, "uname"}};
  const std::string expected =
      "\xEF\xBB\xBFversion = 1 # é\r\n[defaults]\r\ntimeout = \"2s\" # brief\r\n[sandbox.x] # ours\r\n"
      "system_calls = [\"uname\"]\r\nread = [\"/new\", '/é'] # why\r\nconnect = ['*:1', \"127.0.0.1:2\"]\r\n"
      "java_classes = ['a.B']\r\n";
  EXPECT_EQ(learn(requests, "timeout=2s"), expected);
  EXPECT_EQ(learn(requests, "policy=p.toml"), expected);
}

TEST_F(AuthorityTest, RewritesInlineTablesAndKeepsTheOldText) {
  save("p.toml", "version = 1\nsandbox.x = { strict = true } # note\n");
  EXPECT_THAT(learn({{kReadPath, "/new"}}), HasSubstr("# sandbox.x = { strict = true } # note\n"));
  EXPECT_TRUE(policy_of("policy=p.toml").strict);
  EXPECT_THAT(policy_of("policy=p.toml").read, testing::ElementsAre("/new"));
}

TEST_F(AuthorityTest, CarriesOverThePolicyInForceButNoSecret) {
  setenv("CHERI_JNI_TEST_INHERITED", "secret", 1);
  save("etc/old.toml", "version = 1\n[sandbox.y]\nwrite = 'data'\nenvironment = 'CHERI_JNI_TEST_INHERITED'");
  EXPECT_THAT(learn({}, "policy=etc/old.toml"),
              EndsWith("[sandbox.y]\nwrite = [\"etc/data\"]\nenvironment = [\"CHERI_JNI_TEST_INHERITED\"]\n"));
}

TEST_F(AuthorityTest, RefusesAtStartUpWhatItCouldNotWriteAtExit) {
  save("notes.txt", "not a policy");
  EXPECT_THAT(error_of("learn=notes.txt"), HasSubstr("notes.txt:1: not valid TOML"));
  EXPECT_EQ(read_policy_text("notes.txt"), "not a policy");
  EXPECT_THAT(error_of("learn=missing/p.toml"), EndsWith("No such file or directory"));
  EXPECT_THAT(error_of("learn=."), EndsWith("it is not a regular file"));
}

TEST_F(AuthorityTest, WhateverIsAskedTheLearnedPolicyCoversItAndGrantsNothingElse) {
  const std::vector<std::string> names = {"a", "b", "c", "d", "~", "é", "\"]\nconnect = [\"*:*", "\\", "\xFF", "' #"};
  std::mt19937 random(2);
  for (int round = 0; round < 40; ++round) {
    std::vector<Request> requests;
    for (int i = 0; i < 12; ++i) {
      std::string path = here + "/under";
      for (auto depth = random() % 3; depth < 3; ++depth) {
        path += '/' + names[random() % names.size()];
      }
      requests.push_back({random() % 4 == 0 ? kWritePath : kReadPath, path});
    }
    std::filesystem::remove("p.toml");
    learn(requests);
    const Policy policy = policy_of("policy=p.toml");
    const auto covers = [](const std::vector<std::string>& grants, const std::string& path) {
      return std::ranges::any_of(grants, [&](const std::string& grant) { return is_under(path, grant); });
    };
    for (const auto& [kind, path, look_suffices] : requests) {
      EXPECT_TRUE(covers(policy.write, path) || (kind == kReadPath && covers(policy.read, path))) << path;
    }
    EXPECT_FALSE(covers(policy.read, here) || covers(policy.write, here));
    EXPECT_THAT(policy.connect, testing::IsEmpty());
  }
}

}  // namespace
}  // namespace cheri_jni::policy
