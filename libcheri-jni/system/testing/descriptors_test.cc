// What a sandbox's descriptors mean to the JVM, which here is the test, in both kinds of sandbox.
#include <poll.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>

#include <filesystem>
#include <set>
#include <thread>

#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/descriptors/descriptor_table.h"
#include "libcheri-jni/system/testing/sandbox.h"

namespace cheri_jni::system_calls {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::internal::CaptureStderr;
using testing::internal::CaptureStdout;
using testing::internal::GetCapturedStderr;
using testing::internal::GetCapturedStdout;

class Descriptors : public SandboxTest {
 protected:
  Descriptors() { grant_directories(); }

  // As FileChannel.lock does.
  Descriptor lock_as_java(const std::string& name) {
    Descriptor file(open(at(name).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    EXPECT_EQ(lockf(file.get(), F_TLOCK, 0), 0);
    return file;
  }

  static bool is_locked(const Descriptor& file) {
    struct flock lock = {F_WRLCK, SEEK_SET, 0, 0, 0};
    return fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
  }

  // How many of this process's descriptors lead to the file.
  int times_open(const std::string& name) {
    int count = 0;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
      count += std::filesystem::read_symlink(entry, ignored) == at(name) ? 1 : 0;
    }
    return count;
  }
};

// Points this process's standard input at a file for as long as it lives.
class StandardInput {
 public:
  explicit StandardInput(const std::string& path) {
    dup2(Descriptor(open(path.c_str(), O_RDONLY | O_NOCTTY)).get(), 0);
  }
  ~StandardInput() { dup2(previous_.get(), 0); }

 private:
  Descriptor previous_{fcntl(0, F_DUPFD_CLOEXEC, 0)};
};

TEST_F(Descriptors, JavasLockSurvivesWhatTheSandboxDoesAndItsEnd) {
  const Descriptor locked = lock_as_java("out/locked");
  struct stat status{};
  EXPECT_EQ(call(SYS_stat, at("out/locked"), &status), 0);
  EXPECT_EQ(call(SYS_truncate, at("out/locked"), 3), 0);
  EXPECT_EQ(call(SYS_chmod, at("out/locked"), 0640), 0);
  const auto file = call(SYS_open, at("out/locked"), O_RDWR | O_CREAT | O_TRUNC, 0600);
  EXPECT_EQ(call(SYS_fchmod, file, 0600), 0);
  EXPECT_EQ(call(SYS_listen, file, 1), -ENOTSOCK);
  EXPECT_EQ(call(SYS_flock, file, LOCK_EX), 0);
  EXPECT_TRUE(is_locked(locked));
  restart();
  EXPECT_TRUE(is_locked(locked));
  EXPECT_EQ(flock(locked.get(), LOCK_EX | LOCK_NB), 0) << "The sandbox's own lock ends with it.";

  ASSERT_EQ(lockf(locked.get(), F_ULOCK, 0), 0);
  EXPECT_EQ(call(SYS_stat, at("in/file"), &status), 0);
  EXPECT_EQ(times_open("out/locked"), 1) << "Nothing is kept once Java has unlocked it.";
}

TEST_F(Descriptors, JavasLockIsFoundBehindAnotherOwners) {
  put("out/shared", "");
  const Descriptor other(open(at("out/shared").c_str(), O_RDONLY));
  const Descriptor java(open(at("out/shared").c_str(), O_RDONLY));
  struct flock lock = {F_RDLCK, SEEK_SET, 0, 0, 0};
  ASSERT_EQ(fcntl(other.get(), F_OFD_SETLK, &lock) + fcntl(java.get(), F_SETLK, &lock), 0);
  ASSERT_GE(call(SYS_open, at("out/shared"), O_RDONLY), 0);
  restart();
  EXPECT_TRUE(is_locked(other));
}

TEST_F(Descriptors, NoNumberIsBothTheSandboxsAndAnothers) {
  const auto other = TestSandbox::create(authority_);
  std::array<int, 2> pipe{};
  std::array<int, 2> pair{};
  ASSERT_EQ(call(SYS_pipe2, &pipe, O_CLOEXEC), 0);
  ASSERT_EQ(call(SYS_socketpair, AF_UNIX, SOCK_STREAM, 0, &pair), 0);
  const std::set<std::int64_t> numbers = {pipe[0],
                                          pipe[1],
                                          pair[0],
                                          pair[1],
                                          call(SYS_creat, at("out/file"), 0600),
                                          call(SYS_socket, AF_INET, SOCK_STREAM, 0),
                                          call(SYS_dup, pipe[1]),
                                          call(SYS_dup, STDOUT_FILENO),
                                          call(SYS_fcntl, pipe[1], F_DUPFD, 400),
                                          call(SYS_dup2, pipe[1], 100),
                                          other->call(SYS_creat, at("out/other"), 0600)};
  ASSERT_EQ(numbers.size(), 11U);
  EXPECT_GT(*numbers.begin(), STDERR_FILENO);
  EXPECT_LT(*numbers.rbegin(), FD_SETSIZE);
  EXPECT_EQ(call(SYS_fcntl, pipe[0], F_GETFD), FD_CLOEXEC);
  EXPECT_EQ(call(SYS_write, 100, "x", 1), 1);

  std::vector<Descriptor> javas;
  for (int count = 0; count < 500; ++count) {
    const int number = javas.emplace_back(open(at("secret").c_str(), O_WRONLY)).get();
    ASSERT_FALSE(numbers.contains(number));
    ASSERT_EQ(call(SYS_write, number, "x", 1), -EACCES) << number;
  }
  EXPECT_GT(call(SYS_dup, pipe[0]), 500);
  EXPECT_EQ(contents("secret") + contents("out/file") + contents("out/other"), "secret");
}

TEST_F(Descriptors, TheJvmsInternalNumbersFailAndAreLoggedOnce) {
  const auto own = call(SYS_creat, at("out/file"), 0600);
  const Descriptor java(open(at("out/file").c_str(), O_RDWR | O_CLOEXEC));
  const Descriptor archive(open(at("out/classes.jar").c_str(), O_RDWR | O_CREAT, 0600));
  const Descriptor selector(epoll_create1(0));
  const auto other = TestSandbox::create(authority_);
  struct stat status{};
  CaptureStderr();
  for (const int number :
       {java.get(), archive.get(), selector.get(), static_cast<int>(other->call(SYS_creat, at("out/other"), 0600))}) {
    EXPECT_EQ(call(SYS_write, number, "x", 1), -EBADF);
    EXPECT_EQ(call(SYS_fstat, number, &status), -EBADF);
    EXPECT_EQ(call(SYS_fchmod, number, 0), -EBADF);
    EXPECT_EQ(call(SYS_dup, number), -EBADF);
    EXPECT_EQ(call(SYS_open, text("/dev/fd/", number), O_WRONLY), -EBADF);
  }
  EXPECT_EQ(GetCapturedStderr(), text("cheri-jni: sandbox \"", authority_.granted.name,
                                      "\" may not use a descriptor that belongs to the JVM or to another sandbox. No "
                                      "policy allows that.\n"));
  const Descriptor high(fcntl(archive.get(), F_DUPFD, 700));
  EXPECT_EQ(call(SYS_dup2, own, high.get()), -EBADF);
  EXPECT_EQ(call(SYS_close, high.get()), -EBADF);
  EXPECT_EQ(write(high.get(), "x", 1), 1);
  EXPECT_EQ(contents("out/file"), "");
}

TEST_F(Descriptors, ANumberGoesBackToTheJvmWithItsDescriptor) {
  const auto closed = static_cast<int>(call(SYS_open, "/dev/null", O_RDONLY));
  const auto left = static_cast<int>(call(SYS_open, "/dev/null", O_RDONLY));
  const auto reused = static_cast<int>(call(SYS_open, "/dev/null", O_RDONLY));
  EXPECT_EQ(fcntl(closed, F_GETFD), FD_CLOEXEC);
  EXPECT_EQ(call(SYS_close, closed), 0);
  EXPECT_EQ(fcntl(closed, F_GETFD), -1);

  // Something in the JVM closes a number that it was given, unseen, and opens a file there.
  const Descriptor java(dup2(Descriptor(open(at("secret").c_str(), O_RDONLY)).get(), reused));
  char byte = 0;
  EXPECT_EQ(call(SYS_read, reused, &byte, 1), 0);
  restart();
  EXPECT_EQ(read(left, &byte, 1), -1);
  EXPECT_EQ(read(java.get(), &byte, 1), 1);
}

TEST_F(Descriptors, ANumberFromBeforeARestartNamesNothing) {
  const auto old = static_cast<int>(call(SYS_open, at("in/file"), O_RDONLY));
  restart();
  std::vector<Descriptor> javas;
  for (int count = 0; count < 30; ++count) {
    ASSERT_NE(call(SYS_open, at("in/file"), O_RDONLY), old);
    ASSERT_NE(javas.emplace_back(open(at("in/file").c_str(), O_RDONLY)).get(), old);
  }
  char byte = 0;
  CaptureStderr();
  EXPECT_EQ(call(SYS_read, old, &byte, 1), -EBADF);
  EXPECT_THAT(GetCapturedStderr(), HasSubstr("may not use a descriptor of an instance that has ended"));
  EXPECT_EQ(call(SYS_close, old), 0);
  EXPECT_EQ(fcntl(old, F_GETFD), -1);
}

TEST_F(Descriptors, TheSandboxUsesJavasDescriptorAsFarAsItsFileIsGranted) {
  const Descriptor written = lock_as_java("out/file");
  ASSERT_EQ(fcntl(written.get(), F_SETFD, 0), 0);
  for (const int number : {written.get(), fcntl(written.get(), F_DUPFD, 900)}) {
    EXPECT_EQ(write(number, "J", 1), 1);
    for (int count = 0; count < 3; ++count) {
      EXPECT_EQ(call(SYS_write, number, "c", 1), 1);
    }
    EXPECT_EQ(call(SYS_fsync, number), 0);
    pollfd entry{number, POLLOUT, 0};
    EXPECT_EQ(call(SYS_poll, &entry, 1, 0), 1);
    EXPECT_EQ(entry.revents, POLLOUT);
  }
  EXPECT_TRUE(is_locked(written));
  EXPECT_EQ(times_open("out/file"), 3) << "One duplicate is kept, as Java has the file locked.";
  EXPECT_EQ(contents("out/file"), "JcccJccc");

  // Java reuses the number, for a file that the sandbox may only read.
  const Descriptor readable(dup2(Descriptor(open(at("in/file").c_str(), O_RDWR)).get(), 900));
  unsigned char byte = 0;
  EXPECT_EQ(call(SYS_write, 900, "c", 1), -EACCES);
  EXPECT_EQ(call(SYS_lseek, 900, 2, SEEK_SET), -EACCES);
  EXPECT_EQ(call(SYS_ftruncate, 900, 0), -EACCES);
  EXPECT_EQ(call(SYS_dup, 900), -EACCES);
  EXPECT_THAT(authority_.take_ungranted(), testing::Each("write " + at("in/file")));
  EXPECT_EQ(call(SYS_pread64, 900, &byte, 1, 1), 1);
  EXPECT_EQ(byte, 'u');
  EXPECT_EQ(contents("in/file"), "public");
}

TEST_F(Descriptors, JavaUsesAndClosesTheSandboxsDescriptor) {
  std::array<int, 2> ends{};
  ASSERT_EQ(call(SYS_pipe, &ends), 0);
  EXPECT_EQ(write(ends[1], "x", 1), 1);
  note_close_by_java(ends[1]);
  close(ends[1]);
  std::array<char, 2> bytes{};
  EXPECT_EQ(call(SYS_write, ends[1], "y", 1), -EBADF);
  EXPECT_EQ(call(SYS_read, ends[0], &bytes, 2), 1);
  EXPECT_EQ(call(SYS_read, ends[0], &bytes, 2), 0);
}

TEST_F(Descriptors, ANumberInAFileDescriptorOutlastsTheSandboxsClose) {
  TestAuthority namesake;
  namesake.granted.name = authority_.granted.name;
  const auto file = static_cast<int>(call(SYS_open, at("in/file"), O_RDONLY));
  const Descriptor java(open(at("in/file").c_str(), O_RDONLY));
  EXPECT_FALSE(give_number_to_java(namesake, file));
  EXPECT_FALSE(give_number_to_java(authority_, java.get()));
  EXPECT_FALSE(take_number_from_java(authority_, file));
  EXPECT_TRUE(give_number_to_java(authority_, file));
  EXPECT_EQ(call(SYS_close, file), 0);
  EXPECT_TRUE(is_retired_number(file));
  EXPECT_TRUE(take_number_from_java(authority_, file));
  EXPECT_EQ(fcntl(file, F_GETFD), -1);
}

TEST_F(Descriptors, DataIsCopiedBetweenDescriptors) {
  const auto source = call(SYS_open, at("in/file"), O_RDONLY);
  const auto target = call(SYS_creat, at("out/file"), 0600);
  std::array<int, 2> ends{};
  ASSERT_EQ(call(SYS_pipe, &ends), 0);
  off_t position = 3;
  EXPECT_EQ(call(SYS_sendfile, target, source, &position, 100), 3);
  EXPECT_EQ(position, 6);
  EXPECT_EQ(call(SYS_splice, source, 0, ends[1], 0, 2, 0), 2);
  EXPECT_EQ(call(SYS_splice, ends[0], 0, target, 0, 100, 0), 2);
  EXPECT_EQ(call(SYS_copy_file_range, source, 0, target, 0, 1, 0), 1);
  EXPECT_EQ(call(SYS_sendfile, source, source, 0, 1), -EBADF);
  EXPECT_EQ(call(SYS_sendfile, target, STDOUT_FILENO, 0, 1), -EBADF);
  EXPECT_EQ(contents("out/file"), "licpub");

  const std::jthread waiter([&] { EXPECT_EQ(call(SYS_splice, ends[0], 0, target, 0, 1, 0), -EINTR); });
  sandbox().end();
}

TEST_F(Descriptors, ACopyCannotWaitWhileItHoldsTheJvmsOutput) {
  std::array<int, 2> pair{};
  ASSERT_EQ(call(SYS_socketpair, AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, &pair), 0);
  CaptureStderr();
  EXPECT_EQ(call(SYS_splice, pair[0], 0, STDOUT_FILENO, 0, 1, 0), -EINVAL);
  EXPECT_THAT(GetCapturedStderr(), HasSubstr("may not splice a socket or a device into a standard stream"));
  CaptureStdout();
  EXPECT_EQ(call(SYS_sendfile, STDOUT_FILENO, call(SYS_open, at("in/file"), O_RDONLY), 0, 3), 3);
  EXPECT_EQ(GetCapturedStdout(), "pub");
}

TEST_F(Descriptors, WhatJavaReadsAboutItsOwnProcessIsNotLent) {
  const Descriptor java(open("/proc/self/cmdline", O_RDONLY));
  unsigned char byte = 0;
  EXPECT_EQ(call(SYS_read, java.get(), &byte, 1), -EBADF);
  EXPECT_EQ(lseek(java.get(), 0, SEEK_CUR), 0);
}

TEST_F(Descriptors, APathDescriptorNamesAFileAndOpensNothing) {
  authority_.granted.look = {root_};
  put_link("link", "secret");
  const auto file = call(SYS_open, at("secret"), O_PATH);
  struct stat status{};
  char byte = 0;
  EXPECT_EQ(call(SYS_fstat, file, &status), 0);
  EXPECT_EQ(status.st_size, 6);
  EXPECT_EQ(call(SYS_fcntl, file, F_GETFL), O_PATH);
  EXPECT_EQ(call(SYS_read, file, &byte, 1), -EBADF);
  EXPECT_EQ(call(SYS_fchmod, file, 0), -EACCES);
  EXPECT_EQ(sandbox_reads(text("/proc/self/fd/", file)), "EACCES");
  EXPECT_EQ(call(SYS_fstat, call(SYS_open, at("link"), O_PATH | O_NOFOLLOW), &status), 0);
  EXPECT_TRUE(S_ISLNK(status.st_mode));
  EXPECT_GE(call(SYS_openat, call(SYS_open, at("in"), O_PATH), "file", O_RDONLY), 0);
}

TEST_F(Descriptors, TheJvmsTerminalIsChangedOnlyByGrantAndNeverTypedInto) {
  const Descriptor master(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  ASSERT_EQ(unlockpt(master.get()), 0);
  const StandardInput input(ptsname(master.get()));
  winsize size{24, 80, 0, 0};
  ASSERT_EQ(ioctl(master.get(), TIOCSWINSZ, &size), 0);
  size = {};
  termios settings{};
  EXPECT_EQ(call(SYS_ioctl, STDIN_FILENO, TIOCGWINSZ, &size), 0);
  EXPECT_EQ(size.ws_col, 80);
  EXPECT_EQ(call(SYS_ioctl, STDIN_FILENO, TCGETS, &settings), 0);
  settings.c_lflag &= ~ECHO;
  EXPECT_EQ(call(SYS_ioctl, STDIN_FILENO, TCSETS, &settings), -EACCES);
  EXPECT_THAT(authority_.take_ungranted(), ElementsAre("write /dev/tty"));
  restart();
  authority_.granted.write = {"/dev/tty"};
  EXPECT_EQ(call(SYS_ioctl, STDIN_FILENO, TCSETSW, &settings), 0);
  ASSERT_EQ(tcgetattr(STDIN_FILENO, &settings), 0);
  EXPECT_EQ(settings.c_lflag & ECHO, 0U);
  for (const int request : {TIOCSTI, TIOCSETD, TIOCSCTTY, TIOCSPGRP, TIOCCONS}) {
    EXPECT_EQ(call(SYS_ioctl, STDIN_FILENO, request, &size), -ENOTTY) << request;
  }
  restart();
}

TEST_F(Descriptors, AGrantOfPtmxCoversOnlyTheTerminalsThatTheSandboxMakes) {
  authority_.granted.write = {"/dev/ptmx"};
  const Descriptor others(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  ASSERT_EQ(unlockpt(others.get()), 0);
  const auto master = call(SYS_open, "/dev/ptmx", O_RDWR);
  int index = 0;
  EXPECT_EQ(call(SYS_ioctl, master, TIOCSPTLCK, &index), 0);
  EXPECT_EQ(call(SYS_ioctl, master, TIOCGPTN, &index), 0);
  EXPECT_GE(call(SYS_open, text("/dev/pts/", index), O_RDWR), 0);
  EXPECT_GE(call(SYS_ioctl, master, TIOCGPTPEER, O_RDWR), 0);
  EXPECT_EQ(call(SYS_open, std::string(ptsname(others.get())), O_RDWR), -EACCES);
}

TEST_F(Descriptors, AGrantedFileStaysReadableWhenItsLinkIsSwapped) {
  std::filesystem::create_directory(at("second"));
  put("second/file", "renewed");
  put_link("current", "in");
  put_link("token", "current/file");
  authority_.granted.read = {at("token")};
  EXPECT_EQ(sandbox_reads(at("token")), "public");
  put_link("next", "second");
  std::filesystem::rename(at("next"), at("current"));
  EXPECT_EQ(sandbox_reads(at("token")), "renewed");
}

TEST_F(Descriptors, OnlyInTheSystemsDirectoriesIsAMissingFileNoDenial) {
  EXPECT_EQ(sandbox_reads("/etc/cheri-jni-absent.conf"), "ENOENT");
  EXPECT_THAT(authority_.take_ungranted(), testing::IsEmpty());
  EXPECT_EQ(sandbox_reads(at("absent")), "EACCES");
}

TEST_F(Descriptors, SandboxesLeaveTheJvmAQuarterOfItsDescriptors) {
  sandbox();
  const LoweredLimit limit(RLIMIT_NOFILE, 400);
  CaptureStderr();
  int opened = 0;
  while (call(SYS_open, "/dev/null", O_RDONLY) >= 0) {
    ++opened;
  }
  EXPECT_EQ(call(SYS_open, "/dev/null", O_RDONLY), -ENFILE);
  EXPECT_THAT(GetCapturedStderr(), HasSubstr("may not take the last quarter of the descriptors"));
  EXPECT_GE(opened, 140);
  EXPECT_TRUE(Descriptor(open("/dev/null", O_RDONLY)).is_open());
}

TEST_F(Descriptors, SandboxesLeaveTheLastDescriptorsToAJvmThatHoldsMany) {
  sandbox();
  const LoweredLimit limit(RLIMIT_NOFILE, 200);
  std::vector<Descriptor> javas;
  while (javas.emplace_back(open("/dev/null", O_RDONLY)).get() < 120) {
  }
  while (call(SYS_open, "/dev/null", O_RDONLY) >= 0) {
  }
  EXPECT_EQ(call(SYS_open, "/dev/null", O_RDONLY), -EMFILE);
  for (int count = 0; count < 20; ++count) {
    EXPECT_TRUE(javas.emplace_back(open("/dev/null", O_RDONLY)).is_open());
  }
}

TEST_F(Descriptors, EveryNameOfStandardOutputReachesIt) {
  CaptureStdout();
  std::string expected;
  for (const std::string path : {"/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", "/proc/thread-self/fd/1"}) {
    const auto file = call(SYS_open, path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    call(SYS_write, file, path, path.size());
    call(SYS_write, call(SYS_dup, file), "+", 1);
    expected += write(STDOUT_FILENO, " Java ", 6) == 6 ? path + "+ Java " : "";
  }
  call(SYS_write, call(SYS_fcntl, STDOUT_FILENO, F_DUPFD_CLOEXEC, 10), "end", 3);
  EXPECT_EQ(GetCapturedStdout(), expected + "end");

  CaptureStderr();
  call(SYS_write, call(SYS_open, "/dev/stderr", O_WRONLY), "error", 5);
  EXPECT_EQ(GetCapturedStderr(), "error");
}

TEST_F(Descriptors, AStandardStreamCanBeRedirectedClosedAndRestored) {
  CaptureStdout();
  CaptureStderr();
  const auto saved = call(SYS_dup, STDOUT_FILENO);
  call(SYS_dup2, call(SYS_creat, at("out/first"), 0600), STDOUT_FILENO);
  call(SYS_write, STDOUT_FILENO, "one", 3);
  call(SYS_write, call(SYS_open, "/dev/stdout", O_WRONLY | O_APPEND), "two", 3);
  call(SYS_close, STDOUT_FILENO);
  const auto when_closed = call(SYS_write, STDOUT_FILENO, "lost", 4);
  call(SYS_creat, at("out/second"), 0600);
  call(SYS_write, STDOUT_FILENO, "three", 5);
  call(SYS_dup2, saved, STDOUT_FILENO);
  call(SYS_write, STDOUT_FILENO, "four", 4);
  EXPECT_THAT(GetCapturedStderr(), HasSubstr("closed or redirected its standard output. Java's stays as it was."));
  EXPECT_EQ(GetCapturedStdout(), "four");
  EXPECT_EQ(when_closed, -EBADF);
  EXPECT_EQ(contents("out/first"), "onetwo");
  EXPECT_EQ(contents("out/second"), "three");
}

TEST_F(Descriptors, StandardInputNeedsAGrantUnlessItIsNull) {
  {
    const StandardInput input("/dev/null");
    EXPECT_EQ(sandbox_reads("/dev/stdin"), "");
  }
  const StandardInput input(at("secret"));
  char byte = 0;
  EXPECT_EQ(call(SYS_read, STDIN_FILENO, &byte, 1), -EACCES);
  EXPECT_THAT(authority_.take_ungranted(), ElementsAre("read /dev/stdin"));
  restart();
  authority_.granted.read = {"/dev/stdin"};
  EXPECT_EQ(call(SYS_read, STDIN_FILENO, &byte, 1), 1);
  EXPECT_EQ(sandbox_reads("/dev/stdin"), "ecret");
}

TEST_F(Descriptors, StandardInputNeedNotBlock) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
  const std::array owned{Descriptor(ends[0]), Descriptor(ends[1])};
  const StandardInput input(text("/proc/self/fd/", ends[0]));
  authority_.granted.read = {"/dev/stdin"};
  char byte = 0;
  EXPECT_EQ(call(SYS_fcntl, STDIN_FILENO, F_SETFL, O_NONBLOCK), 0);
  EXPECT_EQ(call(SYS_read, STDIN_FILENO, &byte, 1), -EAGAIN);
  EXPECT_EQ(fcntl(STDIN_FILENO, F_GETFL) & O_NONBLOCK, 0);
}

TEST_F(Descriptors, StandardInputPollsAsReadyOnlyWhenItIs) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
  const std::array owned{Descriptor(ends[0]), Descriptor(ends[1])};
  const StandardInput input(text("/proc/self/fd/", ends[0]));
  authority_.granted.read = {"/dev/stdin"};
  for (const int number : {STDIN_FILENO, static_cast<int>(call(SYS_open, "/dev/stdin", O_RDONLY))}) {
    pollfd entry{number, POLLIN, 0};
    char byte = 0;
    EXPECT_EQ(call(SYS_poll, &entry, 1, 0), 0);
    ASSERT_EQ(write(ends[1], "x", 1), 1);
    EXPECT_EQ(call(SYS_poll, &entry, 1, -1), 1);
    EXPECT_EQ(call(SYS_read, number, &byte, 1), 1);
  }
}

TEST_F(Descriptors, LookingForATimeZoneLeavesJavasLock) {
  authority_.granted.environment = {{"TZDIR", root_}};
  const Descriptor locked = lock_as_java("secret");
  EXPECT_EQ(sandbox_reads(at("secret")), "EACCES");
  EXPECT_TRUE(is_locked(locked));
}

TEST_F(Descriptors, AChangeOfUmaskOrDirectoryIsLogged) {
  const mode_t mask = umask(0);
  umask(mask);
  CaptureStderr();
  EXPECT_EQ(call(SYS_umask, mask), mask);
  EXPECT_EQ(call(SYS_chdir, "."), 0);
  EXPECT_EQ(GetCapturedStderr(), "");
  CaptureStderr();
  EXPECT_EQ(call(SYS_umask, mask ^ S_IWGRP), mask);
  EXPECT_EQ(call(SYS_chdir, at("in")), 0);
  EXPECT_THAT(GetCapturedStderr(), testing::AllOf(HasSubstr("changed its umask. Java's stays as it was."),
                                                  HasSubstr("changed its working directory. Java's stays")));
}

TEST_F(Descriptors, ACallThatFailsOnlyInASandboxIsLogged) {
  const auto file = call(SYS_creat, at("out/file"), 0600);
  const auto socket = call(SYS_socket, AF_INET, SOCK_STREAM, 0);
  std::array<int, 8> value{1};
  const auto expect_line = [&](const char* part, Word number, const auto&... arguments) {
    CaptureStderr();
    const auto result = call(number, arguments...);
    EXPECT_THAT(GetCapturedStderr(), HasSubstr(part));
    EXPECT_LT(result, 0) << part;
  };
  expect_line("may not", SYS_fgetxattr, file, "user.a", 0, 0);
  expect_line("ioctl with request 0x5412", SYS_ioctl, file, TIOCSTI, "x");
  expect_line("fcntl with command 8", SYS_fcntl, file, F_SETOWN, 0);
  expect_line("socket option 36 at level 1", SYS_setsockopt, socket, SOL_SOCKET, SO_MARK, &value, sizeof(int));
  expect_line("owner or group", SYS_fchown, file, getuid() + 1, -1);
  expect_line("set-user-ID", SYS_fchmod, file, 02755);
  expect_line("at a position", SYS_pwrite64, STDOUT_FILENO, "x", 1, 0);

  CaptureStderr();
  EXPECT_EQ(call(SYS_ioctl, file, TIOCGWINSZ, &value), -ENOTTY);
  EXPECT_EQ(call(SYS_close, 900), -EBADF);
  EXPECT_EQ(GetCapturedStderr(), "") << "These fail on plain JNI too.";
}

}  // namespace
}  // namespace cheri_jni::system_calls
