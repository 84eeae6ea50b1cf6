// Standard streams and named system calls, in both kinds of sandbox.
#include <sys/stat.h>

#include "libcheri-jni/system/testing/sandbox.h"

namespace cheri_jni::system_calls {
namespace {

using testing::ElementsAre;

using GrantedCalls = SandboxTest;

TEST_F(GrantedCalls, AFurtherCallNeedsItsName) {
  EXPECT_EQ(call(SYS_getppid), -ENOSYS);
  EXPECT_THAT(authority_.take_ungranted(), ElementsAre("call getppid"));
  restart();
  authority_.granted.system_calls = {"getppid"};
  EXPECT_GE(call(SYS_getppid), 0);
  EXPECT_THAT(authority_.take_ungranted(), testing::IsEmpty());
}

TEST_F(GrantedCalls, OtherCallsCannotBeGrantedAndAreLoggedOnce) {
  authority_.learning = true;
  authority_.granted.system_calls = {"mknod"};
  testing::internal::CaptureStderr();
  EXPECT_EQ(call(SYS_mknod, at("out/fifo"), S_IFIFO, 0), -ENOSYS);
  EXPECT_EQ(call(SYS_mknod, at("out/fifo"), S_IFIFO, 0), -ENOSYS);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::MatchesRegex("cheri-jni: sandbox \"[A-Za-z]+\" may not make system call mknod. No policy "
                                    "allows that.\n"));
  EXPECT_FALSE(has("out/fifo"));
}

TEST_F(GrantedCalls, TheApplicationCanVetoGetpidAndOutput) {
  std::atomic<bool> agrees = false;
  authority_.set_application([&](const Request&) { return agrees.load(); });
  EXPECT_EQ(call(SYS_getpid), -EPERM);
  EXPECT_EQ(call(SYS_write, STDOUT_FILENO, "x", 1), -EACCES);
  EXPECT_THAT(authority_.take_questions(), ElementsAre("call getpid", "write-descriptor 1"));
  agrees = true;
  EXPECT_GT(call(SYS_getpid), 0);
}

TEST_F(GrantedCalls, FactsAboutTheProcessAreTheJvms) {
  authority_.granted.system_calls = {"getppid", "getpgrp"};
  EXPECT_EQ(call(SYS_getpid), getpid());
  EXPECT_EQ(call(SYS_getppid), getppid());
  EXPECT_EQ(call(SYS_getsid, 0), getsid(0));
  for (const int resource : {RLIMIT_CORE, RLIMIT_NOFILE, RLIMIT_NPROC, RLIMIT_STACK}) {
    std::array<rlimit, 2> limits{};
    getrlimit(resource, limits.data());
    EXPECT_EQ(call(SYS_prlimit64, 0, resource, limits.data(), &limits[1]), 0);
    EXPECT_EQ(std::pair(limits[0].rlim_cur, limits[0].rlim_max), std::pair(limits[1].rlim_cur, limits[1].rlim_max));
  }
  rlimit lowered{10, 10};
  testing::internal::CaptureStderr();
  EXPECT_EQ(call(SYS_setrlimit, RLIMIT_NOFILE, &lowered), -EPERM);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("may not change a limit"));
}

TEST_F(GrantedCalls, AStandardStreamIsDescribedTruly) {
  testing::internal::CaptureStdout();  // To a file.
  struct stat by_number{};
  struct stat by_name{};
  call(SYS_write, STDOUT_FILENO, "four", 4);
  call(SYS_fstat, STDOUT_FILENO, &by_number);
  call(SYS_stat, "/dev/stdout", &by_name);
  const auto position = call(SYS_lseek, STDOUT_FILENO, 0, SEEK_CUR);
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "four");
  EXPECT_TRUE(S_ISREG(by_number.st_mode));
  EXPECT_THAT((std::array{by_number.st_size, by_name.st_size, position}), testing::Each(4));
}

TEST_F(GrantedCalls, StandardStreamsCanOnlyBeAppendedTo) {
  testing::internal::CaptureStdout();  // To a file.
  std::array<char, 8> bytes{};
  const auto first = call(SYS_write, STDOUT_FILENO, "one ", 4);
  call(SYS_lseek, STDOUT_FILENO, 0, SEEK_SET);
  call(SYS_ftruncate, STDOUT_FILENO, 0);
  call(SYS_pwrite64, STDOUT_FILENO, "BAD", 3, 0);
  call(SYS_fcntl, STDOUT_FILENO, F_SETFL, O_NONBLOCK);
  const auto read_back = call(SYS_pread64, STDOUT_FILENO, &bytes, bytes.size(), 0);
  call(SYS_write, STDOUT_FILENO, "two", 3);
  call(SYS_close, STDOUT_FILENO);
  const int flags = fcntl(STDOUT_FILENO, F_GETFL);
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "one two");
  EXPECT_EQ(first, 4);
  EXPECT_LE(read_back, 0);
  EXPECT_EQ(flags & O_NONBLOCK, 0);
}

}  // namespace
}  // namespace cheri_jni::system_calls
