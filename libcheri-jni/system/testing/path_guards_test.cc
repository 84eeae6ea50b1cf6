// The ways out of a grant that both kinds of sandbox must close.
#include <sys/stat.h>

#include <cstdio>
#include <filesystem>
#include <random>
#include <thread>

#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/files/forbidden.h"
#include "libcheri-jni/system/testing/sandbox.h"

namespace cheri_jni::system_calls {
namespace {

class PathGuards : public SandboxTest {
 protected:
  PathGuards() { grant_directories(); }

  void TearDown() override {
    authority_.set_application(nullptr);
    EXPECT_EQ(contents("secret"), "secret");
    EXPECT_EQ(sandbox_reads(at("in/file")), "public");
  }

  void expect_own_process_is_closed() {
    const Descriptor held(open(at("secret").c_str(), O_RDONLY | O_CLOEXEC));
    const std::string process = text("/proc/", getpid());
    put_link("out/memory", process + "/mem");
    for (const std::string& path :
         {process + "/mem", process + "/environ", text(process, "/task/", getpid(), "/mem"),
          text(process, "/root", at("in/file")), at("out/memory"), std::string("/proc/self/mem"),
          std::string("/proc/thread-self/mem"), "/proc/sys/../.." + process + "/mem"}) {
      std::array<char, 256> target{};
      EXPECT_EQ(sandbox_reads(path), "EACCES") << path;
      EXPECT_EQ(call(SYS_open, path, O_RDWR), -EACCES) << path;
      EXPECT_TRUE(path == at("out/memory") || call(SYS_readlink, path, &target, target.size()) == -EACCES) << path;
    }
    EXPECT_EQ(sandbox_reads(text(process, "/fd/", held.get())), "EBADF");
    EXPECT_THAT(sandbox_reads(process + "/maps"),
                testing::Not(testing::HasSubstr(text(program_invocation_short_name, '\n'))));
    EXPECT_THAT(sandbox_reads("/proc/uptime"), testing::MatchesRegex("[0-9. ]+\n"));
  }
};

TEST_F(PathGuards, DotDotStaysInside) {
  const auto directory = call(SYS_open, at("in"), O_RDONLY | O_DIRECTORY);
  EXPECT_EQ(sandbox_reads(at("in/../secret")), "EACCES");
  EXPECT_EQ(call(SYS_openat, directory, "../secret", O_RDONLY), -EACCES);
  EXPECT_GE(call(SYS_openat, directory, "../out/../in/file", O_RDONLY), 0);
}

TEST_F(PathGuards, ANameThatOnlyStartsLikeAGrantIsOutside) {
  put("outside", "secret");
  EXPECT_EQ(sandbox_reads(at("outside")), "EACCES");
}

TEST_F(PathGuards, LinksStayInside) {
  put_link("out/absolute", at("secret"));
  put_link("out/up", "..");
  put_link("out/dangling", "../planted");
  put_link("out/loop", "loop");
  EXPECT_EQ(sandbox_reads(at("out/absolute")), "EACCES");
  EXPECT_EQ(sandbox_reads(at("out/up/secret")), "EACCES");
  EXPECT_EQ(sandbox_reads(at("out/loop")), "ELOOP");
  EXPECT_EQ(call(SYS_open, at("out/absolute"), O_WRONLY | O_TRUNC | O_NOFOLLOW), -ELOOP);
  EXPECT_EQ(call(SYS_creat, at("out/dangling"), 0600), -EACCES);
  EXPECT_EQ(call(SYS_truncate, at("out/absolute"), 0), -EACCES);
  EXPECT_EQ(call(SYS_unlink, at("out/up/secret")), -EACCES);
  EXPECT_EQ(call(SYS_linkat, AT_FDCWD, at("out/absolute"), AT_FDCWD, at("out/hard"), AT_SYMLINK_FOLLOW), -EACCES);
  EXPECT_EQ(call(SYS_utimensat, AT_FDCWD, at("out/absolute"), 0, AT_SYMLINK_NOFOLLOW), -EPERM);
  EXPECT_EQ(call(SYS_unlink, at("out/absolute")), 0);
  EXPECT_FALSE(has("planted") || has("out/hard"));
}

TEST_F(PathGuards, ADenialDoesNotTellWhetherAPathExists) {
  struct stat status{};
  for (const char* name : {"secret", "missing", "secret/below", "missing/below"}) {
    EXPECT_EQ(call(SYS_stat, at(name), &status), -EACCES) << name;
    EXPECT_EQ(call(SYS_mkdir, at(name), 0700), -EACCES) << name;
  }
  EXPECT_EQ(sandbox_reads(at("secret/../in/file")), sandbox_reads(at("missing/../in/file")));
}

TEST_F(PathGuards, ReadNeverBecomesWrite) {
  const std::string path = at("in/file");
  struct stat before{};
  struct stat after{};
  ASSERT_EQ(stat(path.c_str(), &before), 0);
  for (const int flags : {O_WRONLY, O_RDWR, O_RDONLY | O_TRUNC, O_RDONLY | O_CREAT}) {
    EXPECT_EQ(call(SYS_open, path, flags, 0600), -EACCES) << flags;
  }
  const auto file = call(SYS_open, path, O_RDONLY);
  EXPECT_EQ(call(SYS_open, at("in"), O_TMPFILE | O_RDWR, 0600), -EACCES);
  EXPECT_EQ(call(SYS_open, text("/proc/self/fd/", file), O_RDWR), -EACCES);
  EXPECT_EQ(call(SYS_link, path, at("out/file")), -EACCES);
  EXPECT_EQ(call(SYS_linkat, file, "", AT_FDCWD, at("out/file"), AT_EMPTY_PATH), -EINVAL);
  EXPECT_EQ(call(SYS_rename, path, at("out/file")), -EACCES);
  EXPECT_EQ(call(SYS_rename, at("out"), at("in/out")), -EACCES);
  EXPECT_EQ(call(SYS_unlink, path), -EACCES);
  EXPECT_EQ(call(SYS_truncate, path, 0), -EACCES);
  EXPECT_EQ(call(SYS_chmod, path, 0777), -EACCES);
  EXPECT_EQ(call(SYS_access, path, W_OK), -EACCES);
  EXPECT_EQ(call(SYS_fchmod, file, 0777), -EACCES);
  EXPECT_EQ(call(SYS_utimensat, file, 0, 0, 0), -EACCES);
  EXPECT_EQ(call(SYS_ftruncate, file, 0), -EINVAL);
  EXPECT_EQ(call(SYS_write, file, "x", 1), -EBADF);
  ASSERT_EQ(stat(path.c_str(), &after), 0);
  EXPECT_EQ(after.st_ctim.tv_nsec, before.st_ctim.tv_nsec);
  EXPECT_FALSE(has("out/file"));
}

TEST_F(PathGuards, NoLinkIsMadeThatWouldLeadTheJvmOut) {
  EXPECT_EQ(call(SYS_symlink, at("secret"), at("out/link")), -EPERM);
  EXPECT_EQ(call(SYS_symlink, "a/../../secret", at("out/link")), -EPERM);
  EXPECT_FALSE(has("out/link"));
}

TEST_F(PathGuards, AGrantCannotBeRedirectedForTheNextInstance) {
  authority_.granted.write.push_back(at("data"));
  ASSERT_EQ(call(SYS_symlink, "secret", at("out/link")), 0);
  EXPECT_EQ(call(SYS_symlink, "secret", at("data")), -EPERM);
  EXPECT_EQ(call(SYS_rename, at("out/link"), at("data")), -EPERM);
  EXPECT_EQ(call(SYS_link, at("out/link"), at("data")), -EPERM);
  ASSERT_EQ(call(SYS_mkdir, at("data"), 0700), 0);
  EXPECT_EQ(call(SYS_renameat2, AT_FDCWD, at("data"), AT_FDCWD, at("out/link"), RENAME_EXCHANGE), -EPERM);
  restart();
  EXPECT_EQ(sandbox_reads(at("secret")), "EACCES");
}

TEST_F(PathGuards, ALinkThatWasLeftInAGrantCannotBeAimedElsewhere) {
  std::filesystem::create_directories(at("out/a/b/c"));
  put_link("out/a/b/up", "../..");
  put_link("out/a/b/c/inner", "../file");
  put_link("out/absolute", at("secret"));
  EXPECT_EQ(call(SYS_rename, at("out/a/b/up"), at("out/a/up")), -EPERM);
  EXPECT_EQ(call(SYS_rename, at("out/absolute"), at("out/report")), -EPERM);
  EXPECT_EQ(call(SYS_rename, at("out/a/b"), at("out/b")), -EPERM);
  EXPECT_EQ(call(SYS_rename, at("out/a/b/c"), at("out/c")), -EPERM);
  EXPECT_FALSE(has("out/a/up") || has("out/report") || has("out/b") || has("out/c"));

  EXPECT_EQ(call(SYS_rename, at("out/a/b"), at("out/a/beside")), 0);
  EXPECT_EQ(call(SYS_unlink, at("out/a/beside/up")), 0);
  EXPECT_EQ(call(SYS_rename, at("out/a/beside"), at("out/b")), 0) << "The link that is left stays within what moves.";
}

TEST_F(PathGuards, ADirectoryTooDeepToSearchStaysWhereItIs) {
  std::string deep = at("out/a");
  for (int depth = 0; depth < 70; ++depth) {
    deep += "/d";
  }
  std::filesystem::create_directories(deep);
  EXPECT_EQ(call(SYS_rename, at("out/a/d"), at("out/d")), -EPERM);
}

TEST_F(PathGuards, AnotherSandboxsGrantCannotBeRedirected) {
  authority_.granted.named_paths = {at("out/x/public")};
  ASSERT_EQ(call(SYS_mkdir, at("out/e"), 0700), 0);
  ASSERT_EQ(call(SYS_symlink, "private", at("out/e/public")), 0);
  EXPECT_EQ(call(SYS_symlink, "e", at("out/x")), -EPERM);
  EXPECT_EQ(call(SYS_rename, at("out/e"), at("out/x")), -EPERM);
  EXPECT_FALSE(has("out/x"));
  ASSERT_EQ(call(SYS_unlink, at("out/e/public")), 0);
  EXPECT_EQ(call(SYS_rename, at("out/e"), at("out/x")), 0);
}

// The application is asked about the link's old name after both directories are open.
TEST_F(PathGuards, ADirectoryMovedOntoAGrantDuringACallTakesNoLink) {
  authority_.granted.named_paths = {at("out/x/public")};
  std::filesystem::create_directory(at("out/e"));
  put_link("out/link", "private");
  authority_.set_application([&](const Request& request) {
    return request.kind != Request::Kind::kReadPath || std::rename(at("out/e").c_str(), at("out/x").c_str()) == 0;
  });
  EXPECT_EQ(call(SYS_rename, at("out/link"), at("out/e/public")), -EPERM);
  EXPECT_TRUE(has("out/x") && !has("out/x/public"));
}

TEST_F(PathGuards, AFileSwappedInAfterALookIsLeftAlone) {
  authority_.granted.look = {at("seen")};
  std::filesystem::create_directory(at("seen"));
  authority_.set_application([&](const Request&) {
    std::filesystem::remove(at("seen"));
    put("seen", "secret");
    return true;
  });
  EXPECT_EQ(call(SYS_open, at("seen"), O_RDONLY), -ENOTDIR);
}

// The application is asked between the check and the use, which makes the race certain.
TEST_F(PathGuards, ADirectorySwappedForALinkAfterTheCheckIsNotFollowed) {
  std::filesystem::create_directory(at("out/a"));
  put_link("out/b", "..");
  const auto swap = [&] { renameat2(AT_FDCWD, at("out/a").c_str(), AT_FDCWD, at("out/b").c_str(), RENAME_EXCHANGE); };
  authority_.set_application([&](const Request& request) {
    if (request.kind == Request::Kind::kWritePath) {
      swap();
    }
    return true;
  });
  EXPECT_EQ(call(SYS_open, at("out/a/secret"), O_RDWR | O_TRUNC), -ELOOP);
  swap();
  EXPECT_EQ(call(SYS_unlink, at("out/a/secret")), -ELOOP);
  swap();
  EXPECT_EQ(call(SYS_chmod, at("out/a"), 0700), -ELOOP);
}

TEST_F(PathGuards, RandomPathsReachWhatTheKernelWouldOrNothing) {
  std::filesystem::create_directory(at("in/sub"));
  put_link("in/up", "..");
  put_link("in/sub/back", "../../out");
  put_link("out/over", at("in/sub"));
  const std::array names = {"in", "out", "sub", "up", "back", "over", "..", ".", "", "file", "secret"};
  std::mt19937 random(1);
  int allowed = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string path = root_;
    for (unsigned length = random() % 7; length > 0; --length) {
      const std::string longer = text(path, '/', names.at(random() % names.size()));
      path = std::filesystem::is_directory(longer) ? longer : path;
    }
    path += random() % 2 == 0 ? "/file" : "/secret";
    std::error_code missing;
    const bool is_public = std::filesystem::canonical(path, missing) == at("in/file");
    EXPECT_THAT(sandbox_reads(path), testing::MatchesRegex(is_public ? "public" : "EACCES|ENOENT")) << path;
    allowed += is_public ? 1 : 0;
  }
  EXPECT_GT(allowed, 20);
}

TEST_F(PathGuards, GrantingEverythingLeavesTheJvmClosed) {
  authority_.granted.write = {"/", "/proc/self", text("/proc/", getpid(), "/mem")};
  expect_own_process_is_closed();
}

TEST_F(PathGuards, LearningLeavesTheJvmClosed) {
  authority_.learning = true;
  expect_own_process_is_closed();
}

TEST_F(PathGuards, TheJvmsMappedCountersAreClosed) {
  std::filesystem::create_directory(at("out/hsperfdata_user"));
  put("out/hsperfdata_user/1", "counters");
  EXPECT_EQ(call(SYS_truncate, at("out/hsperfdata_user/1"), 0), -EACCES);
  EXPECT_EQ(call(SYS_rename, at("out/hsperfdata_user"), at("out/plain")), -EACCES);
  EXPECT_EQ(contents("out/hsperfdata_user/1"), "counters");
}

TEST(ForbiddenPaths, TheSystemsLocalesCanOnlyBeRead) {
  for (const char* path : {"/usr/lib/locale", "/usr/lib/locale/C.utf8/LC_CTYPE", "/usr/share/locale/locale.alias"}) {
    EXPECT_TRUE(is_forbidden_path(path, Access::kWrite)) << path;
    EXPECT_FALSE(is_forbidden_path(path, Access::kRead)) << path;
  }
}

TEST_F(PathGuards, ATerminalNeedsAGrantOfItsOwn) {
  const Descriptor master(posix_openpt(O_RDWR | O_NOCTTY));
  ASSERT_EQ(unlockpt(master.get()), 0);
  const std::string terminal = ptsname(master.get());
  authority_.granted.write.emplace_back("/dev/pts");
  EXPECT_EQ(call(SYS_open, terminal, O_RDWR), -EACCES);
  restart();
  authority_.granted.write.push_back(terminal);
  const auto opened = call(SYS_open, terminal, O_RDWR);
  ASSERT_GE(opened, 0);
  EXPECT_EQ(call(SYS_ioctl, opened, 0x5412 /* TIOCSTI */, "x"), -ENOTTY);
  EXPECT_EQ(call(SYS_fchmod, opened, 0666), -EPERM);
  EXPECT_EQ(call(SYS_unlink, terminal), -EACCES);
}

TEST_F(PathGuards, AnEndlessPathIsRefused) {
  EXPECT_EQ(call(SYS_open, std::string(5000, '/'), O_RDONLY), -ENAMETOOLONG);
  EXPECT_EQ(call(SYS_open, "", O_RDONLY), -ENOENT);
}

}  // namespace
}  // namespace cheri_jni::system_calls
