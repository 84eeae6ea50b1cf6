// What grants allow, in both kinds of sandbox.
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <cstdio>
#include <filesystem>
#include <thread>

#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/system/testing/sandbox.h"

namespace cheri_jni::system_calls {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using GrantedPaths = SandboxTest;

TEST_F(GrantedPaths, ReadingNeedsAGrant) {
  EXPECT_EQ(sandbox_reads(at("in/file")), "EACCES");
  EXPECT_THAT(authority_.take_ungranted(), ElementsAre("read " + at("in/file")));
  restart();
  grant_directories();
  EXPECT_EQ(sandbox_reads(at("in/file")), "public");
  EXPECT_EQ(sandbox_reads(at("in/missing")), "ENOENT");
  EXPECT_EQ(sandbox_reads(at("in/file/")), "ENOTDIR");
  EXPECT_THAT(authority_.take_ungranted(), IsEmpty());
}

TEST_F(GrantedPaths, APlaceholderCoversNamesOfItsShapeButNotWhereTheyLead) {
  authority_.granted.write = {at("job<number>")};
  put_link("job2", "secret");
  ASSERT_EQ(call(SYS_mkdir, at("job1"), 0700), 0);
  EXPECT_GE(call(SYS_open, at("job1/new"), O_CREAT | O_WRONLY, 0600), 0);
  EXPECT_EQ(call(SYS_mkdir, at("jobs"), 0700), -EACCES);
  EXPECT_EQ(sandbox_reads(at("job2")), "EACCES");
  EXPECT_EQ(call(SYS_symlink, "secret", at("job3")), -EPERM);
  EXPECT_EQ(sandbox_reads(at("job1/new")), "");
}

TEST_F(GrantedPaths, FilesAreMadeMovedAndRemovedUnderAWriteGrant) {
  grant_directories();
  ASSERT_EQ(call(SYS_mkdir, at("out/a/"), 0700), 0);
  const auto file = call(SYS_open, at("out/a/new"), O_CREAT | O_EXCL | O_WRONLY, 0600);
  EXPECT_EQ(call(SYS_write, file, "hello", 5), 5);
  EXPECT_EQ(call(SYS_open, at("out/a/new"), O_CREAT | O_EXCL | O_WRONLY, 0600), -EEXIST);
  EXPECT_EQ(call(SYS_rename, at("out/a/new"), at("out/moved")), 0);
  EXPECT_EQ(call(SYS_link, at("out/moved"), at("out/linked")), 0);
  EXPECT_EQ(call(SYS_symlink, "linked", at("out/symbolic")), 0);
  EXPECT_EQ(call(SYS_truncate, at("out/symbolic"), 4), 0);
  EXPECT_EQ(call(SYS_unlink, at("out/moved")), 0);
  EXPECT_EQ(call(SYS_unlink, at("out/a")), -EISDIR);
  EXPECT_EQ(call(SYS_rmdir, at("out/a")), 0);
  EXPECT_EQ(sandbox_reads(at("out/symbolic")), "hell");
  EXPECT_FALSE(has("out/moved") || has("out/a"));
  EXPECT_THAT(authority_.take_ungranted(), IsEmpty());
}

TEST_F(GrantedPaths, ModesAndTimesChangeButNeverToSetUserId) {
  grant_directories();
  EXPECT_GE(call(SYS_umask, 077), 0);
  EXPECT_EQ(call(SYS_open, at("out/new"), O_CREAT | O_WRONLY, 04777), -EPERM);
  const auto file = call(SYS_open, at("out/new"), O_CREAT | O_WRONLY, 0777);
  struct stat status{};
  ASSERT_EQ(call(SYS_newfstatat, file, "", &status, AT_EMPTY_PATH), 0);
  EXPECT_EQ(status.st_mode, S_IFREG | 0700);

  std::array<timespec, 2> times{{{1, 0}, {2, 0}}};
  EXPECT_EQ(call(SYS_fchmod, file, 0755), 0);
  EXPECT_EQ(call(SYS_fchmod, file, 06777), -EPERM);
  EXPECT_EQ(call(SYS_utimensat, AT_FDCWD, at("out/new"), &times, 0), 0);
  EXPECT_EQ(call(SYS_fchown, file, status.st_uid, -1), 0);
  EXPECT_EQ(call(SYS_fchown, file, status.st_uid + 1, -1), -EPERM);
  ASSERT_EQ(stat(at("out/new").c_str(), &status), 0);
  EXPECT_EQ(status.st_mode, S_IFREG | 0755);
  EXPECT_EQ(status.st_mtime, 2);
}

TEST_F(GrantedPaths, TheUmaskStartsAsTheJvmsAndThenReplacesIt) {
  grant_directories();
  const auto mode_of = [&](const char* name) {
    return static_cast<int>(std::filesystem::status(at(name)).permissions());
  };
  const mode_t previous = umask(027);
  EXPECT_EQ(call(SYS_umask, 002), 027);
  EXPECT_GE(call(SYS_creat, at("out/file"), 0666), 0);
  EXPECT_EQ(call(SYS_chmod, at("out"), 02755), 0);
  EXPECT_EQ(call(SYS_mkdir, at("out/directory/"), 01777), 0);
  struct stat nameless{};
  EXPECT_EQ(call(SYS_fstat, call(SYS_open, at("out"), O_TMPFILE | O_RDWR, 0666), &nameless), 0);
  EXPECT_EQ(umask(previous), 027U);
  EXPECT_EQ(mode_of("out/file"), 0664);
  EXPECT_EQ(mode_of("out/directory"), 03775);
  EXPECT_EQ(nameless.st_mode, S_IFREG | 0664);

  // A default access list of u::rw,g::-,o::rw takes the place of any umask.
  const std::array<std::uint32_t, 7> list = {2, 0x6'0001, ~0U, 0x0'0004, ~0U, 0x6'0020, ~0U};
  if (setxattr(at("out").c_str(), "system.posix_acl_default", &list, sizeof list, 0) == 0) {
    EXPECT_GE(call(SYS_creat, at("out/listed"), 0666), 0);
    EXPECT_EQ(mode_of("out/listed"), 0606);
  }
}

TEST_F(GrantedPaths, DotDotNeedsADirectoryBeforeIt) {
  grant_directories();
  EXPECT_EQ(sandbox_reads(at("in/missing/../file")), "ENOENT");
  EXPECT_EQ(sandbox_reads(at("in/file/../file")), "ENOTDIR");
}

TEST_F(GrantedPaths, TheWorkingDirectoryIsADirectoryAndNotItsName) {
  grant_directories();
  ASSERT_EQ(call(SYS_mkdir, at("out/old"), 0700) + call(SYS_chdir, at("out/old")), 0);
  ASSERT_EQ(call(SYS_rename, at("out/old"), at("out/new")), 0);
  EXPECT_GE(call(SYS_creat, "file", 0600), 0);
  EXPECT_TRUE(has("out/new/file"));
  std::filesystem::remove_all(at("out/new"));
  std::array<char, 4096> name{};
  EXPECT_EQ(call(SYS_getcwd, &name, name.size()), -ENOENT);
}

TEST_F(GrantedPaths, AGrantMayNameOneFile) {
  put("in/file2", "neighbour");
  authority_.granted.read = {at("in/file")};
  EXPECT_EQ(sandbox_reads(at("in/file2")), "EACCES");
  EXPECT_EQ(sandbox_reads(at("in/file")), "public");
}

TEST_F(GrantedPaths, AGrantMayNameWhatDoesNotExistYet) {
  authority_.granted.write = {at("new/data")};
  EXPECT_EQ(call(SYS_mkdir, root_, 0700), -EEXIST);
  EXPECT_EQ(call(SYS_mkdir, at("new"), 0700), 0);
  EXPECT_EQ(call(SYS_mkdir, at("new/data"), 0700), 0);
  EXPECT_GE(call(SYS_creat, at("new/data/file"), 0600), 0);
  EXPECT_EQ(call(SYS_mkdir, at("new/other"), 0700), -EACCES);
  EXPECT_TRUE(has("new/data/file"));
}

TEST_F(GrantedPaths, TheWayToAGrantCanBeFollowedButNotListed) {
  put_link("alias", "in");
  authority_.granted.read = {at("alias/file")};
  struct stat status{};
  std::array<char, 16> target{};
  for (const std::string& step : {std::string("/"), root_, at("alias"), at("in")}) {
    EXPECT_EQ(call(SYS_lstat, step, &status), 0) << step;
  }
  EXPECT_EQ(call(SYS_readlink, root_, &target, target.size()), -EINVAL);
  EXPECT_EQ(call(SYS_readlink, at("alias"), &target, target.size()), 2);
  EXPECT_EQ(sandbox_reads(at("alias/file")), "public");
  EXPECT_THAT(authority_.take_ungranted(), IsEmpty());
  EXPECT_EQ(call(SYS_open, root_, O_RDONLY), -EACCES);
  EXPECT_EQ(call(SYS_lstat, at("secret"), &status), -EACCES);
}

TEST_F(GrantedPaths, LookingShowsADirectoryAndNoContents) {
  struct stat status{};
  EXPECT_EQ(call(SYS_stat, at("secret"), &status), -EACCES);
  EXPECT_EQ(call(SYS_open, root_, O_RDONLY), -EACCES);
  EXPECT_EQ(call(SYS_access, root_, W_OK), -EACCES);
  EXPECT_EQ(call(SYS_unlink, at("missing")), -EACCES);
  EXPECT_THAT(authority_.take_ungranted(),
              ElementsAre("read " + at("secret"), "read " + root_ + " or look", "write " + root_ + " or look",
                          "write " + at("missing") + " or look"));
  restart();
  authority_.granted.look = {root_, at("secret"), at("missing")};
  EXPECT_EQ(call(SYS_stat, at("in"), &status), 0);
  EXPECT_EQ(call(SYS_fsync, call(SYS_open, root_, O_RDONLY)), 0);
  EXPECT_EQ(call(SYS_access, root_, W_OK), 0);
  EXPECT_EQ(call(SYS_unlink, at("missing")), -ENOENT);
  EXPECT_THAT(authority_.take_ungranted(), IsEmpty());

  EXPECT_EQ(sandbox_reads(at("secret")), "EACCES");
  EXPECT_EQ(call(SYS_stat, at("in/file"), &status), -EACCES);
  EXPECT_EQ(call(SYS_open, at("in"), O_RDONLY), -EACCES);
  EXPECT_EQ(call(SYS_open, root_, O_TMPFILE | O_RDWR, 0600), -EACCES);
  EXPECT_EQ(call(SYS_chmod, root_, 0777), -EACCES);
  EXPECT_EQ(call(SYS_unlink, at("secret")), -EACCES);
  EXPECT_EQ(call(SYS_creat, at("missing"), 0600), -EACCES);
  EXPECT_EQ(call(SYS_mkdir, at("missing"), 0700), -EACCES);
  EXPECT_TRUE(has("secret") && !has("missing"));
}

TEST_F(GrantedPaths, TheWayToTheJvmsWorkingDirectoryCanBeFollowed) {
  const auto previous = std::filesystem::current_path();
  std::filesystem::current_path(at("in"));
  struct stat status{};
  EXPECT_EQ(call(SYS_stat, ".", &status), 0);
  EXPECT_EQ(call(SYS_stat, "..", &status), 0);
  EXPECT_EQ(call(SYS_stat, "file", &status), -EACCES);
  EXPECT_EQ(call(SYS_open, ".", O_RDONLY), -EACCES);
  std::filesystem::current_path(previous);
}

TEST_F(GrantedPaths, TheWorkingDirectoryIsTheSandboxesOwn) {
  grant_directories();
  std::array<char, 4096> before{};
  std::array<char, 4096> after{};
  ASSERT_NE(getcwd(before.data(), before.size()), nullptr);
  ASSERT_GT(call(SYS_getcwd, &after, after.size()), 0);
  EXPECT_STREQ(after.data(), before.data());

  EXPECT_EQ(call(SYS_chdir, at("in")), 0);
  EXPECT_EQ(sandbox_reads("file"), "public");
  EXPECT_EQ(sandbox_reads("../secret"), "EACCES");
  EXPECT_EQ(call(SYS_getcwd, &after, 2), -ERANGE);
  EXPECT_STREQ(getcwd(after.data(), after.size()), before.data());
}

TEST_F(GrantedPaths, HarmlessDevicesNeedNoGrant) {
  EXPECT_EQ(sandbox_reads("/dev/urandom").size(), 4096U);
  EXPECT_EQ(call(SYS_write, call(SYS_open, "/dev/null", O_WRONLY | O_CREAT | O_TRUNC, 0600), "x", 1), 1);
}

TEST_F(GrantedPaths, LearningAllowsAndRecordsTheResolvedPath) {
  authority_.learning = true;
  put_link("in/link", "../secret");
  EXPECT_EQ(sandbox_reads(at("in/link")), "secret");
  EXPECT_GE(call(SYS_creat, at("in/../new"), 0600), 0);
  EXPECT_THAT(authority_.take_ungranted(), ElementsAre("read " + at("secret"), "write " + at("new")));
}

TEST_F(GrantedPaths, TheApplicationCanVetoButNotGrant) {
  grant_directories();
  authority_.set_application([](const Request& request) { return request.kind != Request::Kind::kWritePath; });
  EXPECT_EQ(call(SYS_creat, at("out/new"), 0600), -EACCES);
  EXPECT_EQ(call(SYS_open, at("secret"), O_RDONLY), -EACCES);
  EXPECT_GE(call(SYS_open, at("in/file"), O_RDONLY), 0);
  EXPECT_THAT(authority_.take_questions(), ElementsAre("write " + at("out/new"), "read " + at("in/file")));
  EXPECT_FALSE(has("out/new"));
}

TEST_F(GrantedPaths, TheApplicationsRefusalToReadHoldsAgainstWriters) {
  grant_directories();
  put("out/log", "private");
  put("out/other", "");
  authority_.set_application([&](const Request& request) {
    return request.kind != Request::Kind::kReadPath || request.target != at("out/log");
  });
  for (const int flags : {O_RDONLY, O_RDWR, O_RDONLY | O_CREAT, O_RDWR | O_TRUNC}) {
    EXPECT_EQ(call(SYS_open, at("out/log"), flags, 0600), -EACCES) << flags;
  }
  EXPECT_EQ(call(SYS_rename, at("out/log"), at("out/copy")), -EACCES);
  EXPECT_EQ(call(SYS_link, at("out/log"), at("out/copy")), -EACCES);
  EXPECT_EQ(call(SYS_renameat2, AT_FDCWD, at("out/other"), AT_FDCWD, at("out/log"), RENAME_EXCHANGE), -EACCES);
  EXPECT_GE(call(SYS_open, at("out/log"), O_WRONLY | O_APPEND), 0);
  EXPECT_EQ(contents("out/log"), "private");
}

TEST_F(GrantedPaths, ALockUnderAReadGrantOpensNothingForWriting) {
  grant_directories();
  const Descriptor watcher(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  ASSERT_GE(inotify_add_watch(watcher.get(), at("in/file").c_str(), IN_CLOSE_WRITE), 0);
  struct flock shared = {F_RDLCK, SEEK_SET, 0, 1, 0};
  const auto file = call(SYS_open, at("in/file"), O_RDONLY);
  EXPECT_EQ(call(SYS_fcntl, file, F_SETLK, &shared), 0);
  EXPECT_EQ(call(SYS_close, file), 0);
  inotify_event event{};
  EXPECT_EQ(read(watcher.get(), &event, sizeof event), -1);

  // Under a write grant, a lock that was taken through a reader can still be upgraded.
  put("out/db", "");
  struct flock exclusive = {F_WRLCK, SEEK_SET, 0, 1, 0};
  EXPECT_EQ(call(SYS_fcntl, call(SYS_open, at("out/db"), O_RDONLY), F_SETLK, &shared), 0);
  EXPECT_EQ(call(SYS_fcntl, call(SYS_open, at("out/db"), O_RDWR), F_SETLK, &exclusive), 0);
}

TEST_F(GrantedPaths, AFifoCarriesData) {
  grant_directories();
  ASSERT_EQ(mkfifo(at("in/fifo").c_str(), 0600), 0);
  const std::jthread writer([&] { put("in/fifo", "piped"); });
  EXPECT_EQ(sandbox_reads(at("in/fifo")), "piped");
}

TEST_F(GrantedPaths, OpeningAFifoToReadWaitsOnlyForAWriter) {
  grant_directories();
  ASSERT_EQ(mkfifo(at("in/fifo").c_str(), 0600), 0);
  Descriptor silent;
  const std::jthread writer([&] { silent = Descriptor(open(at("in/fifo").c_str(), O_WRONLY)); });
  EXPECT_GE(call(SYS_open, at("in/fifo"), O_RDONLY), 0);
}

TEST_F(GrantedPaths, WaitingForAFifoEndsWithTheSandbox) {
  grant_directories();
  ASSERT_EQ(mkfifo(at("out/fifo").c_str(), 0600), 0);
  for (const int mode : {O_RDONLY, O_WRONLY}) {
    std::atomic<bool> asked = false;
    authority_.set_application([&](const Request&) {
      asked = true;
      asked.notify_one();
      return true;
    });
    TestSandbox& target = sandbox();
    std::thread opener([&] { EXPECT_EQ(target.call(SYS_open, at("out/fifo"), mode), -EINTR); });
    asked.wait(false);
    target.end();
    opener.join();
    restart();
  }
}

TEST_F(GrantedPaths, RecordLocksBelongToTheInstance) {
  grant_directories();
  const auto other = TestSandbox::create(authority_);
  const auto first = call(SYS_open, at("out/db"), O_CREAT | O_RDWR, 0600);
  const auto second = call(SYS_open, at("out/db"), O_RDWR);
  const auto foreign = other->call(SYS_open, at("out/db"), O_RDWR);
  struct flock shared = {F_RDLCK, SEEK_SET, 0, 1, 0};
  struct flock exclusive = {F_WRLCK, SEEK_SET, 0, 1, 0};

  // SQLite takes a lock through one descriptor, and upgrades it through another.
  EXPECT_EQ(call(SYS_fcntl, first, F_SETLK, &shared), 0);
  EXPECT_EQ(call(SYS_fcntl, second, F_SETLK, &exclusive), 0);
  EXPECT_EQ(other->call(SYS_fcntl, foreign, F_SETLK, &shared), -EAGAIN);
  EXPECT_EQ(call(SYS_close, first), 0);
  EXPECT_EQ(other->call(SYS_fcntl, foreign, F_SETLK, &exclusive), 0);
  EXPECT_EQ(call(SYS_fcntl, second, F_GETLK, &shared), 0);
  EXPECT_EQ(shared.l_type, F_WRLCK);
  EXPECT_EQ(call(SYS_fcntl, call(SYS_open, at("in/file"), O_RDONLY), F_SETLK, &exclusive), -EBADF);
}

}  // namespace
}  // namespace cheri_jni::system_calls
