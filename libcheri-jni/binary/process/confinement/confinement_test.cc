// What a confined process gets with no grant, and the supervisor's own life.
#include <poll.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <latch>

#include "libcheri-jni/abi/process_descriptors.h"
#include "libcheri-jni/binary/elf/forged_library_test.h"
#include "libcheri-jni/binary/environment/remove_tree.h"
#include "libcheri-jni/binary/environment/thread_budget.h"
#include "libcheri-jni/binary/process/confinement/testing/confined_guest.h"
#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni {

std::unique_ptr<system_calls::TestSandbox> system_calls::TestSandbox::create(TestAuthority& authority) {
  return std::make_unique<confinement::ConfinedGuest>(authority);
}

namespace confinement {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* previous = std::getenv(name)) {
      previous_ = previous;
    }
    setenv(name, value.c_str(), 1);
  }
  ~ScopedVariable() { previous_ ? setenv(name_, previous_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> previous_;
};

class Defaults : public ConfinedTest {
 protected:
  void copy_library(const std::string& name, const std::string& directory) {
    std::filesystem::copy(CHERI_JNI_TEST_GUESTS "/" + name, at(directory + name),
                          std::filesystem::copy_options::copy_symlinks);
  }

  void add_library(const std::string& path) {
    library_ = Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    guest().confinement().add_library(path, library_.get());
  }

  // Deletes the library, as some loaders do.
  std::int64_t load_chain(const std::string& bottom_directory) {
    for (const char* name : {"libchain_top.so", "libchain_middle.so.1", "libchain_middle.so.1.0"}) {
      copy_library(name, "in/");
    }
    copy_library("libchain_bottom.so", bottom_directory);
    const std::string top = at("in/libchain_top.so");
    add_library(top);
    std::filesystem::remove(top);
    return call(TEST_GUEST_LOAD, top);
  }

  void forge_library(const std::string& name, const std::vector<std::pair<int, std::string>>& entries) {
    put(name, elf::ForgedLibrary(entries).bytes());
  }

  void make_old(const std::string& name) {
    std::filesystem::last_write_time(at(name), std::filesystem::last_write_time(at(name)) - std::chrono::hours(24));
  }

  std::string environment() {
    std::array<char, 4096> lines{};
    EXPECT_EQ(call(TEST_GUEST_ENVIRONMENT, &lines), 0);
    return lines.data();
  }

  std::string temporary_directory() {
    return text(guest().confinement().plan().temporary_root, '/', guest().process());
  }

  Descriptor library_;
};

TEST_F(Defaults, ALibraryLoadsWithItsDependenciesAndNoDenial) {
  authority_.set_application([](const Request&) { return false; });
  EXPECT_EQ(load_chain("in/"), 42);
  EXPECT_EQ(call(TEST_GUEST_LOAD, "libabsent.so"), -1);
  EXPECT_THAT(authority_.take_ungranted(), IsEmpty());
  EXPECT_THAT(authority_.take_questions(), IsEmpty());
}

TEST_F(Defaults, DependenciesAreFoundOnTheJvmsLibraryPath) {
  const ScopedVariable path("LD_LIBRARY_PATH", at("out"));
  EXPECT_EQ(load_chain("out/"), 42);
  EXPECT_THAT(authority_.take_ungranted(), IsEmpty());
  EXPECT_THAT(environment(), testing::Not(HasSubstr("LD_LIBRARY_PATH")));
}

TEST_F(Defaults, DlopenFindsLibrariesBesideItsOwnAndThoseJustUnpackedEvenOnceDeleted) {
  ASSERT_EQ(load_chain("in/"), 42);
  forge_library("in/libother.so", {});
  make_old("in/libother.so");
  forge_library("unpacked123.tmp", {});
  for (const char* name : {"in/libother.so", "unpacked123.tmp"}) {
    EXPECT_GE(call(SYS_open, at(name), O_RDONLY), 0) << name;
    std::filesystem::remove(at(name));
    EXPECT_GE(call(SYS_open, at(name), O_RDONLY), 0) << name;
  }
  EXPECT_EQ(call(TEST_GUEST_LOAD, "absent"), -1);
  EXPECT_THAT(authority_.take_ungranted(), IsEmpty());
  put("unpacked123.tmp", "a secret under the same name");
  EXPECT_EQ(sandbox_reads(at("unpacked123.tmp")), "EACCES");
}

TEST_F(Defaults, UnderStrictOnlyDependenciesNeedNoGrant) {
  authority_.granted.strict = true;
  ASSERT_EQ(load_chain("in/"), 42);
  forge_library("in/libother.so", {});
  forge_library("unpacked123.tmp", {});
  EXPECT_EQ(sandbox_reads(at("in/libother.so")), "EACCES");
  EXPECT_EQ(sandbox_reads(at("unpacked123.tmp")), "EACCES");
  EXPECT_THAT(authority_.take_ungranted(),
              ElementsAre("read " + at("in/libother.so"), "read " + at("unpacked123.tmp")));
  EXPECT_GE(call(SYS_open, at("in/libchain_bottom.so"), O_RDONLY), 0);
}

TEST_F(Defaults, ALibraryMayListItsDirectoryIfThatHoldsOnlyLibraries) {
  std::filesystem::create_directory(at("plugins"));
  copy_library("libchain_top.so", "plugins/");
  add_library(at("plugins/libchain_top.so"));
  EXPECT_GE(call(SYS_open, at("plugins"), O_RDONLY | O_DIRECTORY), 0);
  put("plugins/customer-name.txt", "");
  EXPECT_EQ(call(SYS_open, at("plugins"), O_RDONLY | O_DIRECTORY), -EACCES);
}

TEST_F(Defaults, OtherFilesAndOlderLibrariesStayClosed) {
  forge_library("libother.so", {});
  make_old("libother.so");
  put("libchain_bottom.so", "not a library");
  std::filesystem::copy("/bin/sh", at("in/program"));
  ASSERT_EQ(load_chain("in/"), 42);
  for (const char* name : {"in/file", "in/program", "libother.so", "libchain_bottom.so"}) {
    EXPECT_EQ(sandbox_reads(at(name)), "EACCES") << name;
  }
  EXPECT_EQ(call(SYS_open, at("in/libchain_top.so"), O_RDWR), -EACCES);
  EXPECT_EQ(call(SYS_fchmod, call(SYS_open, at("in/libchain_top.so"), O_RDONLY), 0777), -EACCES);
}

TEST_F(Defaults, ALibrarysHeaderGrantsItNoOtherFile) {
  put("app.lock", "");
  put("libx.so.lck", "");
  forge_library("libforged.so",
                {{DT_NEEDED, ""}, {DT_NEEDED, "app.lock"}, {DT_RUNPATH, at("secret:") + at("in/file/x")}});
  forge_library("out/private.so", {});
  make_old("out/private.so");
  const Descriptor locked(open(at("app.lock").c_str(), O_RDWR));
  const Descriptor also_locked(open(at("libx.so.lck").c_str(), O_RDWR));
  ASSERT_EQ(lockf(locked.get(), F_TLOCK, 0) + lockf(also_locked.get(), F_TLOCK, 0), 0);
  add_library(at("libforged.so"));

  struct stat status{};
  for (const char* name : {"out/private.so", "secret", "in/file", "app.lock", "libx.so.lck"}) {
    EXPECT_EQ(call(SYS_stat, at(name), &status), -EACCES) << name;
  }
  EXPECT_EQ(call(SYS_stat, at("in"), &status), 0) << "The search path was read.";
  for (const Descriptor* file : {&locked, &also_locked}) {
    struct flock lock = {F_WRLCK, SEEK_SET, 0, 0, 0};
    ASSERT_EQ(fcntl(file->get(), F_OFD_GETLK, &lock), 0);
    EXPECT_EQ(lock.l_type, F_WRLCK);
  }
}

TEST_F(Defaults, FactsAboutTheMachineAndItselfAreOpen) {
  testing::internal::CaptureStderr();
  EXPECT_EQ(call(TEST_GUEST_USE_LIBC), 0);
  for (const char* path : {"/proc/cpuinfo", "/proc/meminfo", "/proc/mounts", "/proc/self/cgroup", "/proc/self/maps",
                           "/proc/sys/kernel/random/uuid", "/proc/sys/vm/overcommit_memory", "/sys/fs/cgroup/cpu.max",
                           "/sys/devices/system/cpu/online", "/etc/localtime", "/etc/je_malloc.conf"}) {
    EXPECT_NE(sandbox_reads(path), "EACCES") << path;
  }
  EXPECT_THAT(sandbox_reads("/proc/self/stat"), testing::StartsWith(text(guest().process(), ' ')));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_THAT(authority_.take_ungranted(), IsEmpty());

  EXPECT_EQ(sandbox_reads("/etc/passwd"), "EACCES");
  EXPECT_EQ(sandbox_reads("/sys/fs/cgroup/cgroup.procs"),
            access("/sys/fs/cgroup/cgroup.procs", F_OK) == 0 ? "EACCES" : "ENOENT");
  EXPECT_EQ(call(SYS_access, "/proc/sys/vm/overcommit_memory", W_OK), -EACCES);
}

TEST_F(Defaults, TheEnvironmentIsThePolicys) {
  const ScopedVariable secret("CHERI_JNI_SECRET", "1");
  authority_.granted.environment = {{"GREETING", "hello"}};
  const std::string found = environment();
  EXPECT_THAT(found, HasSubstr("GREETING=hello\n"));
  EXPECT_THAT(found, HasSubstr("TMPDIR=" + temporary_directory() + "\n"));
  EXPECT_THAT(found, testing::Not(HasSubstr("CHERI_JNI_SECRET")));
}

TEST_F(Defaults, NothingIsPreloadedIntoTheUnconfinedHost) {
  authority_.granted.environment = {{"LD_PRELOAD", "libx.so"}};
  EXPECT_THAT([&] { Confinement::create(authority_); }, ThrowsMessage<SetupError>(HasSubstr("sets LD_PRELOAD")));
}

TEST_F(Defaults, TheTemporaryDirectoryIsPrivateAndEndsWithTheProcess) {
  const std::string directory = temporary_directory();
  ASSERT_GE(call(SYS_creat, directory + "/file", 0600), 0);
  EXPECT_GE(call(SYS_open, directory, O_TMPFILE | O_RDWR, 0600), 0);
  EXPECT_EQ(call(SYS_mkdir, directory + "/../1", 0700), -EACCES);
  EXPECT_EQ(call(SYS_rename, directory, directory + "0"), -EACCES);
  EXPECT_EQ(ConfinedGuest(authority_).call(SYS_open, directory + "/file", O_RDONLY), -EACCES);

  // A tree deeper than any path can name, with a link out and a directory that its owner may not enter.
  ASSERT_EQ(call(SYS_chdir, directory), 0);
  ASSERT_EQ(call(SYS_mkdir, "tree", 0700), 0);
  std::filesystem::create_symlink(root_, directory + "/tree/link");
  for (int depth = 0; depth < 30; ++depth) {
    ASSERT_EQ(call(SYS_mkdir, "next", 0700), 0);
    ASSERT_EQ(call(SYS_rename, "tree", "next/" + std::string(200, 'd')), 0);
    ASSERT_EQ(call(SYS_rename, "next", "tree"), 0);
  }
  ASSERT_EQ(call(SYS_chmod, "tree/" + std::string(200, 'd'), 0), 0);
  sandbox().end();
  EXPECT_FALSE(std::filesystem::exists(directory));
  restart();
  EXPECT_FALSE(std::filesystem::exists(std::filesystem::path(directory).parent_path()));
  EXPECT_EQ(contents("secret"), "secret");
}

TEST_F(Defaults, ATemporaryDirectoryThatACleanerDeletedIsMadeAgain) {
  const std::filesystem::path directory = temporary_directory();
  std::filesystem::remove_all(directory.parent_path());
  EXPECT_GE(call(SYS_creat, text(directory.string(), "/file"), 0600), 0);
  EXPECT_EQ(std::filesystem::status(directory.parent_path()).permissions(), std::filesystem::perms::owner_all);

  std::filesystem::remove_all(directory.parent_path());
  EXPECT_EQ(temporary_directory(), directory);
  EXPECT_TRUE(std::filesystem::exists(directory.parent_path()));
}

TEST_F(Defaults, ATemporaryDirectoryWhoseNameWasTakenIsNeitherUsedNorDeleted) {
  const std::filesystem::path directory = temporary_directory();
  std::filesystem::remove_all(directory.parent_path());
  std::filesystem::create_directories(directory);
  EXPECT_EQ(call(SYS_creat, text(directory.string(), "/file"), 0600), -ENOENT);
  EXPECT_NE(temporary_directory(), directory) << "The next instance gets a new one.";
  restart();
  EXPECT_EQ(std::filesystem::remove_all(directory.parent_path()), 2U);
}

TEST_F(Defaults, LoadingALibraryLeavesJavasLocksOnItsFiles) {
  for (const char* name : {"libchain_top.so", "libchain_middle.so.1", "libchain_middle.so.1.0", "libchain_bottom.so"}) {
    copy_library(name, "in/");
  }
  add_library(at("in/libchain_top.so"));
  const Descriptor dependency(open(at("in/libchain_bottom.so").c_str(), O_RDONLY));
  struct flock lock = {F_RDLCK, SEEK_SET, 0, 0, 0};
  ASSERT_EQ(fcntl(library_.get(), F_SETLK, &lock) + fcntl(dependency.get(), F_SETLK, &lock), 0);
  ASSERT_EQ(call(TEST_GUEST_LOAD, at("in/libchain_top.so")), 42);
  for (const int file : {library_.get(), dependency.get()}) {
    lock = {F_WRLCK, SEEK_SET, 0, 0, 0};
    ASSERT_EQ(fcntl(file, F_OFD_GETLK, &lock), 0);
    EXPECT_EQ(lock.l_type, F_RDLCK);
  }
}

TEST_F(Defaults, NoNameKeepsATreeFromBeingDeleted) {
  for (const bool by_inode : {false, true}) {
    std::filesystem::create_directories(at("tree/a/b/c"));
    struct stat status{};
    ASSERT_EQ(stat(at("tree/a/b").c_str(), &status), 0);
    std::filesystem::rename(at("tree/a"), at(text("tree/.moved-", by_inode ? status.st_ino : 0)));
    cheri_jni_remove_tree(at("tree").c_str());
    ASSERT_FALSE(has("tree"));
  }
}

TEST_F(Defaults, AMemoryFileNeedsAGrant) {
  EXPECT_EQ(call(SYS_memfd_create, "name", 0), -ENOSYS);
  restart();
  authority_.granted.system_calls = {"memfd_create"};
  EXPECT_EQ(call(SYS_write, call(SYS_memfd_create, "name", 0), "x", 1), 1);
}

TEST_F(Defaults, AMemoryFileCanBeSealedButAStandardStreamCannot) {
  authority_.granted.system_calls = {"memfd_create"};
  const long file = call(SYS_memfd_create, "name", MFD_ALLOW_SEALING);
  EXPECT_EQ(call(SYS_fcntl, STDOUT_FILENO, F_ADD_SEALS, F_SEAL_WRITE), -EPERM);
  EXPECT_EQ(call(SYS_fcntl, file, F_ADD_SEALS, F_SEAL_WRITE), 0);
  EXPECT_EQ(call(SYS_fcntl, file, F_GET_SEALS) & F_SEAL_WRITE, F_SEAL_WRITE);
  EXPECT_EQ(call(SYS_write, file, "x", 1), -EPERM);
}

class Supervision : public ConfinedTest {
 protected:
  // One whose only control group is the test's directory, with room for one more thread.
  Machine machine_with_limited_threads() {
    put("membership", "0::/\n");
    put("pids.max", "800\n");
    put("pids.current", "699\n");
    return {test_machine().landlock_abi, at("membership"), root_};
  }

  // A letter for each of this process's threads that supervise or open files: S if it sleeps.
  static std::string supervisor_threads() {
    std::string states;
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      std::string id;
      std::string name;
      std::string state;
      std::ifstream(task.path() / "stat") >> id >> name >> state;
      states += name.starts_with("(cheri-jni-") ? state : "";
    }
    return states;
  }

  static std::ptrdiff_t thread_count() {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  }

  // The kernel has no event for a thread's going to sleep, so this looks until it has happened.
  static bool supervisor_threads_become(const std::string& wanted) {
    for (int attempt = 0; attempt < 3000; ++attempt) {
      if (supervisor_threads() == wanted) {
        return true;
      }
      poll(nullptr, 0, 10);
    }
    return false;
  }
};

TEST_F(Supervision, AnOldKernelIsRefusedWithTheCause) {
  EXPECT_THAT([&] { Confinement::create(authority_, Machine{1}); },
              ThrowsMessage<SetupError>(HasSubstr("it has Landlock ABI 1, and 2 is needed")));
}

TEST_F(Supervision, DescriptorsLeftInTransitDoNotKeepAnotherSandboxFromStarting) {
  const system_calls::LoweredLimit limit(RLIMIT_NOFILE, 1024);
  EXPECT_THAT(call(TEST_GUEST_PARK), testing::AllOf(testing::Gt(0), testing::Lt(1024)));
  EXPECT_GT(ConfinedGuest(authority_).call(SYS_getpid), 0);
}

TEST_F(Supervision, EveryKindOfDescriptorHasItsNumberInTheJvm) {
  std::uint64_t count = 0;
  const auto event = call(SYS_eventfd2, 7, 0);
  const auto received = call(TEST_GUEST_PASS, event);
  const std::vector<std::int64_t> numbers = {event, received, call(SYS_epoll_create1, 0),
                                             call(SYS_timerfd_create, CLOCK_MONOTONIC, 0),
                                             call(SYS_signalfd4, -1, &count, sizeof count, SFD_CLOEXEC)};
  EXPECT_EQ(call(SYS_read, received, &count, sizeof count), 8);
  EXPECT_EQ(count, 7U);
  EXPECT_EQ(call(TEST_GUEST_PASS, STDOUT_FILENO), -EBADF);
  for (const std::int64_t number : numbers) {
    EXPECT_EQ(fcntl(static_cast<int>(number), F_GETFD), FD_CLOEXEC) << number;
  }
  EXPECT_EQ(call(SYS_close_range, 3, ~0U, 0), 0);
  for (const std::int64_t number : numbers) {
    EXPECT_EQ(fcntl(static_cast<int>(number), F_GETFD), -1);
  }
}

TEST_F(Supervision, ADescriptorBeyondTheProcesssLimitIsRefused) {
  const rlimit limit{60, 60};
  ASSERT_EQ(prlimit(guest().process(), RLIMIT_NOFILE, &limit, nullptr), 0);
  std::array<int, 2> ends{};
  ASSERT_EQ(call(SYS_pipe, &ends), 0);
  while (call(SYS_dup, ends[0]) >= 0) {
  }
  EXPECT_EQ(call(SYS_open, "/dev/null", O_RDONLY), -EMFILE);
  EXPECT_EQ(call(SYS_write, ends[1], "x", 1), 1);
}

TEST_F(Supervision, JavasFileIsMappedWithNoMoreRightsThanAreGranted) {
  grant_directories();
  const Descriptor java(open(at("in/file").c_str(), O_RDWR));
  const auto copy = call(SYS_ioctl, -1, CHERI_JNI_COPY_TO_MAP, java.get(), false);
  const auto mapped = call(SYS_mmap, 0, 4096, PROT_READ, MAP_SHARED, copy, 0);
  ASSERT_GT(mapped, 0);
  EXPECT_EQ(call(SYS_mprotect, mapped, 4096, PROT_WRITE), -EACCES);
  EXPECT_EQ(call(SYS_ioctl, -1, CHERI_JNI_COPY_TO_MAP, java.get(), true), -EACCES);
  const Descriptor appended(open(at("in/file").c_str(), O_WRONLY | O_APPEND));
  EXPECT_EQ(call(SYS_ioctl, -1, CHERI_JNI_COPY_TO_MAP, appended.get(), false), -EACCES) << "The copy could write.";
  EXPECT_EQ(sandbox_reads(at("in/file")), "public");
}

TEST_F(Supervision, TheLastThreadsOfTheControlGroupAreTheJvms) {
  ConfinedGuest limited(authority_, nullptr, machine_with_limited_threads());
  EXPECT_EQ(limited.call(TEST_GUEST_THREADS, 1), 1);
  put("pids.current", "700\n");
  EXPECT_EQ(limited.call(TEST_GUEST_THREADS, 1), 0);
}

TEST_F(Supervision, CallsThatWaitDoNotTakeTheLastThreadsOfTheControlGroup) {
  std::latch first_waits(1);
  std::latch second_is_served(1);
  std::atomic<int> questions = 0;
  std::atomic<std::ptrdiff_t> threads_in_second = 0;
  authority_.set_application([&](const Request&) {
    if (++questions == 1) {
      first_waits.count_down();
      second_is_served.wait();
    } else {
      threads_in_second = thread_count();
      second_is_served.count_down();
    }
    return true;
  });
  ConfinedGuest limited(authority_, nullptr, machine_with_limited_threads());
  ASSERT_EQ(limited.call(TEST_GUEST_CALL_IN_THREAD, SYS_getpid), 0);
  first_waits.wait();
  put("pids.current", "700\n");
  const std::ptrdiff_t threads_in_first = thread_count();
  testing::internal::CaptureStderr();
  EXPECT_EQ(limited.call(SYS_getpid), getpid());
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("so its system calls wait for each other"));
  EXPECT_LE(threads_in_second, threads_in_first);
}

TEST_F(Supervision, AHighNumberOfTheJvmsIsLogged) {
  sandbox();
  const Descriptor java(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 710));
  testing::internal::CaptureStderr();
  EXPECT_EQ(call(TEST_GUEST_WRITE, java.get()), -EBADF);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("a descriptor that belongs to the JVM"));
}

TEST_F(Supervision, AnyLevelOfEitherKindOfControlGroupLimitsThreads) {
  std::filesystem::create_directories(at("a/b"));
  std::filesystem::create_directories(at("pids/a/b"));
  for (const auto& [membership, group] :
       std::initializer_list<std::pair<const char*, std::string>>{{"0::/a/b\n", "a/b"},
                                                                  {"0::/a/b\n", "a"},
                                                                  {"0::/outside/the/container\n", "."},
                                                                  {"0::/\n", "."},
                                                                  {"9:cpu:/\n8:pids:/a/b\n0::/\n", "pids/a"}}) {
    put("membership", membership);
    put(group + "/pids.current", "90\n");
    put(group + "/pids.max", "100\n");
    const binary::ThreadBudget budget(at("membership"), root_);
    EXPECT_FALSE(budget.has_room()) << membership << group;
    put(group + "/pids.max", "max\n");
    EXPECT_TRUE(budget.has_room()) << membership << group;
  }
}

TEST_F(Supervision, ABadAddressIsAnError) {
  EXPECT_EQ(call(SYS_open, 8, O_RDONLY), -EFAULT);
  EXPECT_EQ(call(SYS_stat, "/", -8), -EFAULT);
  EXPECT_EQ(call(SYS_write, STDOUT_FILENO, 8, 1), -EFAULT);
  EXPECT_EQ(call(SYS_openat, 99, "file", O_RDONLY), -EBADF);
}

TEST_F(Supervision, AnApplicationThatThrowsDenies) {
  authority_.set_application([](const Request&) -> bool { throw std::runtime_error("no"); });
  EXPECT_EQ(call(SYS_getpid), -EPERM);
}

TEST_F(Supervision, DescriptorsHaveTheFlagsThatWereAskedFor) {
  const auto plain = call(SYS_open, "/dev/null", O_WRONLY | O_ASYNC);
  const auto flagged = call(SYS_open, "/dev/null", O_WRONLY | O_NONBLOCK | O_CLOEXEC | O_APPEND);
  EXPECT_EQ(call(SYS_fcntl, plain, F_GETFL) & (O_NONBLOCK | O_APPEND | O_ASYNC), 0);
  EXPECT_EQ(call(SYS_fcntl, flagged, F_GETFL) & (O_NONBLOCK | O_APPEND), O_NONBLOCK | O_APPEND);
  EXPECT_EQ(call(SYS_fcntl, plain, F_GETFD), 0);
  EXPECT_EQ(call(SYS_fcntl, flagged, F_GETFD), FD_CLOEXEC);
}

TEST_F(Supervision, AnIdleSandboxKeepsOneSleepingThread) {
  ASSERT_GE(call(SYS_open, "/dev/null", O_RDONLY), 0);
  EXPECT_TRUE(supervisor_threads_become("S")) << supervisor_threads();
  EXPECT_GE(call(SYS_open, "/dev/null", O_RDONLY), 0);
}

TEST_F(Supervision, ADeadSandboxKeepsNoThread) {
  ASSERT_GT(call(SYS_getpid), 0);
  guest().kill_and_reap();
  EXPECT_TRUE(supervisor_threads_become("")) << supervisor_threads();
}

}  // namespace
}  // namespace confinement
}  // namespace cheri_jni
