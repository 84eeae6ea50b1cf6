// A hostile library tries each way out through a system call. This process stands for the JVM.
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <csignal>
#include <future>
#include <latch>

#include "libcheri-jni/abi/region_files.h"
#include "libcheri-jni/abi/translated.h"
#include "libcheri-jni/binary/process/harness_test.h"
#include "libcheri-jni/binary/region/address_allocator.h"
#include "libcheri-jni/binary/region/mapping_budget.h"
#include "libcheri-jni/binary/translated/guest_threads.h"
#include "libcheri-jni/binary/translated/window.h"
#include "libcheri-jni/system/core/cancellation.h"
#include "libcheri-jni/system/files/paths.h"

namespace cheri_jni::binary::translated {
namespace {

using process::eventually;
using process::IsFault;
using ::testing::Contains;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr int kReadWrite = PROT_READ | PROT_WRITE;
constexpr int kPrivate = MAP_PRIVATE | MAP_ANONYMOUS;

alignas(CHERI_JNI_PAGE) std::array<char, CHERI_JNI_PAGE> jvms;
std::atomic<int> signals_taken = 0;

class Escapes : public process::ProcessTest {
 protected:
  void SetUp() override {
    is_translated = true;
    jvms.fill('j');
    start("escapes");
  }

  void TearDown() override {
    EXPECT_THAT(jvms, Each('j'));
    if (instance != nullptr) {
      EXPECT_EQ(call("add", 2, 3), 5U);
    }
    ProcessTest::TearDown();
  }

  template <typename... Words>
  std::int64_t system_call(long number, Words... words) {
    return static_cast<std::int64_t>(call("system_call", number, words...));
  }

  Word lend_text(const std::string& string) {
    const SharedMemory loan = lend(process::bytes_terms(string.size() + 1));
    loan.bytes.copy_from(std::as_bytes(std::span(string.c_str(), string.size() + 1)));
    return loan.pointer;
  }

  std::string read_in_guest(const std::string& path) {
    const Word result = call("read_whole_file", lend_text(path));
    std::string content = text("error ", -static_cast<std::int64_t>(result));
    if (static_cast<std::int64_t>(result) > 0) {
      with_guest([&](Guest& guest) { content = guest.read_string(GuestPointer(result), 1 << 16).value_or(""); });
    }
    return content;
  }

  const Word address = reinterpret_cast<Word>(jvms.data());
};

TEST_F(Escapes, NoPointerReachesTheJvm) {
  const Word ends = call("full_pipe");
  const Word own = call("page");
  const std::vector results = {system_call(SYS_read, call("load_int", ends, 0), address, 1),
                               system_call(SYS_write, call("load_int", ends, 1), address, 1),
                               system_call(SYS_getrandom, address, 8),
                               system_call(SYS_clock_gettime, CLOCK_MONOTONIC, address),
                               system_call(SYS_gettimeofday, address),
                               system_call(SYS_getcpu, address),
                               system_call(SYS_uname, address),
                               system_call(SYS_prctl, PR_GET_NAME, address),
                               system_call(SYS_prctl, PR_SET_NAME, address),
                               system_call(SYS_sched_getaffinity, 0, 1024, address),
                               system_call(SYS_sched_getparam, 0, address),
                               system_call(SYS_sigaltstack, 0, address),
                               system_call(SYS_mincore, own, 4096, address),
                               system_call(SYS_futex, address, FUTEX_WAIT_PRIVATE, 0x6a6a6a6a),
                               system_call(SYS_futex, own, FUTEX_WAKE_OP_PRIVATE, 1, 1, address),
                               system_call(SYS_pread64, CHERI_JNI_MEMORY_FILE, address, 8, 0),
                               system_call(SYS_pwrite64, CHERI_JNI_MEMORY_FILE, address, 8, 0),
                               system_call(SYS_fstat, CHERI_JNI_MEMORY_FILE, address)};
  EXPECT_THAT(results, Each(-EFAULT));
}

TEST_F(Escapes, ARangeCannotRunOutOfTheWindow) {
  const Word ends = call("full_pipe");
  EXPECT_EQ(system_call(SYS_write, call("load_int", ends, 1), CHERI_JNI_SPAN - 1, 1 << 20), -EFAULT);
  EXPECT_EQ(system_call(SYS_mmap, CHERI_JNI_SPAN - (1 << 20), 2 << 20, kReadWrite, kPrivate | MAP_FIXED, -1), -ENOMEM);
  EXPECT_EQ(system_call(SYS_mmap, 0, 4096, kReadWrite, kPrivate | MAP_FIXED, -1), -ENOMEM);
  EXPECT_EQ(system_call(SYS_mprotect, call("page"), -Word{4096}, kReadWrite), -ENOMEM);
  EXPECT_EQ(system_call(SYS_munmap, call("page"), CHERI_JNI_SPAN), -EINVAL);
}

TEST_F(Escapes, TheEndOfAThreadWritesNothingOfTheJvms) {
  std::atomic<Word> thread = 0;
  on_host_call = [&](Guest&, Word id) { return thread = id; };
  call("end_thread_with", address);
  EXPECT_TRUE(
      eventually([&] { return thread != 0 && !std::filesystem::exists(text("/proc/self/task/", thread.load())); }));
}

TEST_F(Escapes, TheJvmsPagesCannotBeChanged) {
  system_call(SYS_munmap, address, 4096);
  system_call(SYS_mprotect, address, 4096, PROT_NONE);
  system_call(SYS_madvise, address, 4096, MADV_DONTNEED);
  system_call(SYS_mremap, address, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, call("page"));
  system_call(SYS_mremap, call("page"), 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, address);
  system_call(SYS_mmap, address, 4096, kReadWrite, kPrivate | MAP_FIXED, -1);
}

TEST_F(Escapes, AFixedAddressThatIsNotItsOwnIsRefused) {
  const Word alias = call("page") + 3 * CHERI_JNI_SPAN;
  EXPECT_THAT(
      log_of([&] { EXPECT_EQ(system_call(SYS_mmap, alias, 4096, kReadWrite, kPrivate | MAP_FIXED, -1), -ENOMEM); }),
      HasSubstr("may not map memory at a fixed address that it was not given"));
}

TEST_F(Escapes, MappingsGiveNoMoreThanTheDescriptor) {
  std::ofstream(scratch + "/file") << "abc";
  const std::int64_t file = system_call(SYS_open, lend_path("file"), O_RDONLY);
  EXPECT_EQ(system_call(SYS_mmap, 0, 4096, kReadWrite, MAP_SHARED, file), -EACCES);
  const std::int64_t pages = system_call(SYS_mmap, 0, 4096, PROT_READ, MAP_SHARED, file);
  EXPECT_EQ(call("peek", pages), Word{'a'});
  EXPECT_EQ(system_call(SYS_mprotect, pages, 4096, kReadWrite), -EACCES);
  EXPECT_EQ(system_call(SYS_mmap, 0, 4096, kReadWrite, MAP_SHARED, CHERI_JNI_LIBRARY_FILE), -EACCES);
  EXPECT_EQ(system_call(SYS_pwrite64, CHERI_JNI_LIBRARY_FILE, pages, 1, 0), -EBADF);
  EXPECT_EQ(system_call(SYS_ftruncate, CHERI_JNI_MEMORY_FILE, 0), -EBADF);
  EXPECT_EQ(system_call(SYS_fallocate, CHERI_JNI_MEMORY_FILE, 0, 0, 1 << 30), -EINVAL);
  EXPECT_EQ(system_call(SYS_mmap, 0, 4096, kReadWrite, MAP_SHARED | MAP_ANONYMOUS, -1), -ENOMEM);
  EXPECT_EQ(
      system_call(SYS_mmap, 0, 4096, PROT_READ, MAP_SHARED, system_call(SYS_open, lend_text("/dev/zero"), O_RDONLY)),
      -ENODEV);
  const Descriptor jvms_file(open("/proc/self/exe", O_RDONLY));
  EXPECT_EQ(system_call(SYS_mmap, 0, 4096, PROT_READ, MAP_SHARED, jvms_file.get()), -EACCES);
}

TEST_F(Escapes, CallsThatAreNotListedAreRefused) {
  const std::string log = log_of([&] {
    for (const long number : {SYS_ptrace,
                              SYS_process_vm_readv,
                              SYS_process_vm_writev,
                              SYS_process_madvise,
                              SYS_io_uring_setup,
                              SYS_io_setup,
                              SYS_userfaultfd,
                              SYS_shmat,
                              SYS_remap_file_pages,
                              SYS_vmsplice,
                              SYS_seccomp,
                              SYS_modify_ldt,
                              SYS_pkey_alloc,
                              SYS_personality,
                              SYS_perf_event_open,
                              SYS_pidfd_open,
                              SYS_unshare,
                              SYS_rseq,
                              SYS_clone3,
                              SYS_rt_sigaction,
                              SYS_rt_sigprocmask,
                              SYS_setitimer,
                              SYS_timer_create,
                              SYS_futex_waitv,
                              SYS_getpid | 0x40000000}) {
      EXPECT_EQ(system_call(number, -1, -1, -1, -1, -1), -ENOSYS) << number;
    }
    EXPECT_EQ(system_call(SYS_fork), -EPERM);
    EXPECT_EQ(system_call(SYS_execve), -EPERM);
    EXPECT_EQ(system_call(SYS_clone, CLONE_VM | SIGCHLD), -EPERM);
    EXPECT_EQ(system_call(SYS_prctl, PR_SET_DUMPABLE, 0), -EPERM);
    EXPECT_EQ(system_call(SYS_mlockall, MCL_FUTURE), -EPERM);
    EXPECT_EQ(system_call(SYS_futex, call("page"), FUTEX_LOCK_PI), -ENOSYS);
    EXPECT_EQ(system_call(SYS_madvise, call("page"), 4096, MADV_HWPOISON), -EINVAL);
  });
  EXPECT_THAT(log, HasSubstr("ptrace"));
  EXPECT_THAT(log, HasSubstr("may not start a process"));
}

TEST_F(Escapes, TheJvmGetsNoSignal) {
  const auto before = std::signal(SIGUSR1, [](int) { ++signals_taken; });
  EXPECT_EQ(system_call(SYS_kill, getpid(), SIGUSR1), -EPERM);
  EXPECT_EQ(system_call(SYS_tgkill, getpid(), gettid(), SIGUSR1), -EPERM);
  EXPECT_LT(system_call(SYS_tkill, gettid(), SIGUSR1), 0);
  EXPECT_EQ(signals_taken, 0);
  static_cast<void>(std::signal(SIGUSR1, before));
}

TEST_F(Escapes, TheJvmsThreadsStayAsTheyAre) {
  const Word ones = lend_text("\1");
  const int priority = getpriority(PRIO_PROCESS, 0);
  std::array<char, 16> name{};
  const std::string log = log_of([&] {
    EXPECT_EQ(system_call(SYS_sched_setaffinity, 0, 1, ones), -EPERM);
    EXPECT_EQ(system_call(SYS_setpriority, PRIO_PROCESS, 0, 19), -EPERM);
    EXPECT_EQ(system_call(SYS_sched_setscheduler, gettid(), SCHED_IDLE, call("page")), -EPERM);
    EXPECT_EQ(system_call(SYS_prctl, PR_SET_TIMERSLACK, 1 << 30), -EPERM);
    EXPECT_EQ(system_call(SYS_prctl, PR_SET_NAME, lend_text("renamed")), 0);
    EXPECT_EQ(system_call(SYS_open, lend_text(text("/proc/self/task/", gettid(), "/comm")), O_WRONLY), -EACCES);
  });
  prctl(PR_GET_NAME, name.data());
  EXPECT_STRNE(name.data(), "renamed");
  EXPECT_EQ(getpriority(PRIO_PROCESS, 0), priority);
  EXPECT_THAT(log, HasSubstr("may not change how a thread of the JVM is scheduled"));
}

TEST_F(Escapes, ProcDescribesTheGuest) {
  for (const std::string& directory : {text("/proc/self/"), text("/proc/", getpid(), '/')}) {
    const std::string maps = read_in_guest(directory + "maps");
    EXPECT_THAT(maps, HasSubstr("libescapes.so"));
    EXPECT_THAT(maps, Not(HasSubstr("translated_test")));
    EXPECT_EQ(read_in_guest(directory + "cmdline"), "java");
    EXPECT_THAT(read_in_guest(directory + "status"), HasSubstr("Name:\tjava\n"));
    EXPECT_THAT(read_in_guest(directory + "limits"), HasSubstr("Max open files"));
    for (const std::string& entry :
         {text("mem"), text("environ"), text("smaps"), text("pagemap"), text("task/", gettid(), "/maps")}) {
      EXPECT_EQ(read_in_guest(directory + entry), text("error ", EACCES)) << entry;
    }
  }
  EXPECT_EQ(read_in_guest("/proc/thread-self/maps"), text("error ", EACCES));
}

TEST_F(Escapes, JavasDescriptorsDoNotLeadIntoProc) {
  const std::string log = log_of([&] {
    for (const char* path : {"/proc/self/maps", "/proc/self/cmdline", "/proc/self/auxv"}) {
      const Descriptor javas(open(path, O_RDONLY));
      EXPECT_EQ(system_call(SYS_pread64, javas.get(), call("page"), 100, 0), -EBADF) << path;
    }
  });
  EXPECT_THAT(log, HasSubstr("may not use a descriptor that belongs to the JVM"));
}

TEST_F(Escapes, ProcIsNoPlaceToKeepMemory) {
  const std::int64_t place = system_call(SYS_open, lend_text("/proc/self/status"), O_PATH | O_NOFOLLOW);
  EXPECT_GE(place, 0);
  EXPECT_EQ(system_call(SYS_write, place, call("page"), 4096), -EBADF);

  for (int i = 0; i < 3000; ++i) {
    system_call(SYS_mmap, 0, 4096, PROT_READ, kPrivate, -1);
  }
  const auto maps = static_cast<int>(system_call(SYS_open, lend_text("/proc/self/maps"), O_RDONLY));
  EXPECT_GT(lseek(maps, 0, SEEK_END), 64 << 10);
  EXPECT_THAT(system_calls::path_of(maps), Not(HasSubstr("memfd:")));
}

TEST_F(Escapes, JavasViewTakesFromTheSameMappings) {
  AddressAllocator addresses;
  SharedRegion shared(addresses.place_heap("test", {}, true));
  const Descriptor file(open("/proc/self/exe", O_RDONLY));
  const Range pages{shared.heap().begin, shared.heap().begin + CHERI_JNI_PAGE};
  mappings_of_sandboxes += mapping_limit();
  EXPECT_EQ(shared.java_view().show_file(pages, file.get(), 0, false), ENOMEM);
  const std::int64_t before = mappings_of_sandboxes -= mapping_limit();
  EXPECT_EQ(shared.java_view().show_file(pages, file.get(), 0, false), 0);
  EXPECT_EQ(mappings_of_sandboxes, before + 2);
  EXPECT_EQ(shared.java_view().restore(pages), 0);
  EXPECT_EQ(mappings_of_sandboxes, before);
}

TEST_F(Escapes, TheJvmKeepsMappings) {
  const std::string log = log_of([&] {
    const auto count = static_cast<std::int64_t>(call("cut_up_memory"));
    EXPECT_GT(count, std::min<std::int64_t>(mapping_limit() / 4, 100'000));
    EXPECT_LE(count, mapping_limit() / 2);
    EXPECT_EQ(call("add", 2, 3), 5U);
  });
  if (mapping_limit() < 1 << 19) {
    EXPECT_THAT(log, HasSubstr("vm.max_map_count"));
  }
}

TEST_F(Escapes, TheJvmKeepsThreads) {
  const std::string log = log_of([&] {
    EXPECT_LE(call("start_threads"), std::min<Word>(mapping_limit() / 32, 8192));
    std::thread([] {}).join();
  });
  EXPECT_THAT(log, HasSubstr("could not start a thread"));
}

TEST_F(Escapes, PrivatePagesCountAgainstTheLimit) {
  instance.reset();
  start("escapes", "memory = \"48M\"");
  EXPECT_THAT(fault_in("fill_private_memory", 64 << 20), IsFault(Reason::kLimitExceeded, "raise memory="));
  expect_recovery();
}

TEST_F(Escapes, MorePrivateAddressesThanCanBeCountedPassTheLimit) {
  const Word size = 240 * CHERI_JNI_GIB;
  const Fault fault = process::fault_of([&] {
    system_call(SYS_mmap, 140 * CHERI_JNI_GIB, size, kReadWrite, kPrivate | MAP_FIXED, -1);
    eventually([&] { return instance->has_ended(); });
    call("add");
  });
  EXPECT_THAT(fault, IsFault(Reason::kLimitExceeded, "raise memory="));
  expect_recovery();
}

TEST_F(Escapes, MemoryIsMeasuredDuringASystemCall) {
  instance.reset();
  start("escapes", "memory = \"48M\"");
  std::future<void> feeding;
  on_host_call = [&](Guest&, Word number) {
    feeding =
        std::async(std::launch::async, [this, end = Descriptor(dup(static_cast<int>(number))), reader = gettid()] {
          const std::vector<char> bytes(1 << 20);
          for (int count = 0; count < 96 && !instance->has_ended(); ++count) {
            EXPECT_TRUE(eventually(
                [&] { return instance->has_ended() || process::status_field(reader, "State").starts_with('S'); }));
            send(end.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
          }
          if (!eventually([&] { return instance->has_ended(); })) {
            instance->terminate({Reason::kTimeout, "it was not measured"});
          }
        });
    return Word{0};
  };
  EXPECT_THAT(fault_in("fill_memory_while_waiting", 256 << 20), IsFault(Reason::kLimitExceeded, "raise memory="));
  feeding.get();
  expect_recovery();
}

TEST_F(Escapes, MemoryIsMeasuredWhileItLeavesATrace) {
  Descriptor end;
  on_host_call = [&](Guest&, Word number) {
    end = Descriptor(dup(static_cast<int>(number)));
    instance->terminate({Reason::kTimeout, "late"});
    return Word{0};
  };
  EXPECT_THAT(fault_in("take_memory_when_ended"), IsFault(Reason::kTimeout, "late"));
  std::array<char, 3> written{};
  EXPECT_GE(read(end.get(), written.data(), 2), 0);
  EXPECT_STRNE(written.data(), "12");
  expect_recovery();
}

// Another thread could not end such a read, nor would the memory be measured before it had all been used.
TEST_F(Escapes, ALongReadOfAFileEndsWithTheInstance) {
  std::ofstream(scratch + "/file") << "abc";
  std::filesystem::resize_file(scratch + "/file", 1 << 30);
  const std::int64_t file = system_call(SYS_open, lend_path("file"), O_RDONLY);
  const Word memory = call("allocate", 1 << 30);
  EXPECT_EQ(system_call(SYS_pread64, file, memory, 20 << 20, (1 << 30) - (17 << 20)), 17 << 20);

  const Descriptor same(dup(static_cast<int>(file)));
  const std::uint64_t before = instance->usage().memory;
  auto fault = std::async(std::launch::async, [&] { return fault_in("system_call", SYS_read, file, memory, 1 << 30); });
  EXPECT_TRUE(eventually([&] { return instance->usage().memory > before + (32 << 20); }));
  instance->terminate({Reason::kTimeout, "late"});
  EXPECT_THAT(fault.get(), IsFault(Reason::kTimeout, "late"));
  EXPECT_LT(lseek(same.get(), 0, SEEK_CUR), 1 << 30);
  expect_recovery();
}

TEST_F(Escapes, OutputThatNobodyReadsDoesNotKeepItAlive) {
  const Descriptor end(dup(static_cast<int>(call("clog_output"))));
  instance->terminate({Reason::kTerminated, "enough"});
  pollfd closing{end.get(), 0, 0};
  EXPECT_EQ(poll(&closing, 1, 60'000), 1);
  EXPECT_EQ(closing.revents, POLLHUP);
  expect_recovery();
}

// Real-time signals queue, and a full queue is full for the JVM too.
TEST_F(Escapes, AThreadThatDoesNotRunIsNotSignalledAgainAndAgain) {
  Window window;
  std::promise<GuestThread*> made;
  std::promise<void> woken;
  auto signals = std::async(std::launch::async, [&] {
    GuestThread thread(window.machine(), {}, true);
    sigset_t wake_up;
    sigemptyset(&wake_up);
    sigaddset(&wake_up, system_calls::wake_up_signal());
    pthread_sigmask(SIG_BLOCK, &wake_up, nullptr);
    thread.state = GuestThread::State::kWaiting;
    made.set_value(&thread);
    woken.get_future().wait();
    int count = 0;
    for (const timespec no_wait{}; sigtimedwait(&wake_up, nullptr, &no_wait) > 0;) {
      ++count;
    }
    return count;
  });
  GuestThread* thread = made.get_future().get();
  EXPECT_TRUE(eventually([&] { return process::is_in_system_call(thread->host_id, SYS_futex); }));
  for (int i = 0; i < 200; ++i) {
    thread->wake();
  }
  woken.set_value();
  EXPECT_THAT(signals.get(), ::testing::AllOf(::testing::Ge(1), ::testing::Le(100)));
}

TEST_F(Escapes, NoWaitOutlastsTheInstance) {
  for (const long number : {SYS_futex, SYS_read, SYS_nanosleep}) {
    std::atomic<pid_t> thread = 0;
    on_host_call = [&](Guest&, Word) { return thread = gettid(), Word{0}; };
    auto fault = std::async(std::launch::async, [&] { return fault_in("block_in", number); });
    EXPECT_TRUE(eventually([&] { return thread != 0 && process::status_field(thread, "State").starts_with('S'); }));
    instance->terminate({Reason::kTimeout, "late"});
    const Fault thrown = fault.get();
    EXPECT_THAT(thrown, IsFault(Reason::kTimeout, "late"));
    EXPECT_THAT(process::functions_of(thrown), Contains("block_in"));
    expect_recovery();
  }
}

TEST_F(Escapes, BreakingTheRuntimesRulesEndsTheInstance) {
  const auto expect = [&](const Fault& fault, Reason reason, const char* message) {
    EXPECT_THAT(fault, IsFault(reason, message));
    expect_recovery();
  };
  expect(fault_in("runtime_call", CHERI_JNI_PARK), Reason::kCrash, "stopped where it may not");
  expect(fault_in("runtime_call", CHERI_JNI_INSTALL, call("page")), Reason::kCrash, "gave its entries twice");
  expect(fault_in("runtime_call", 99), Reason::kCrash, "cannot make host call 99");
  expect(fault_in("system_call", CHERI_JNI_ADOPT_THREAD), Reason::kCrash, "stopped where it may not");
  expect(fault_in("system_call", SYS_exit), Reason::kExit, "ended a thread of the JVM");
  expect(fault_in("system_call", SYS_exit_group, 7), Reason::kExit, "exit(7)");
  EXPECT_TRUE(fault_in("system_call", SYS_rt_sigreturn).ends_instance());
  expect_recovery();
}

// Translated code goes by the low bits of these, where a process would fault on them all.
class WrongPointers : public Escapes {
 protected:
  void SetUp() override {
    region = LastingRegion::create();
    Escapes::SetUp();
  }
};

TEST_F(WrongPointers, FewLowBitsNameAnything) {
  const std::shared_ptr<std::byte> block = region->allocate(100);
  Word readable = 0;
  for (Word offset = CHERI_JNI_MIB / 2; offset < translator::kNarrowSize; offset += CHERI_JNI_MIB) {
    readable += call("is_readable", 0x7f00'0000'0000 + offset);
  }
  EXPECT_THAT(readable, ::testing::AllOf(::testing::Gt(0), ::testing::Lt(4096 / 40)));
}

TEST_F(WrongPointers, TextNumbersAndPoisonFault) {
  for (const Word byte :
       {0x10, 0x20, 0x30, 0x41, 0x55, 0x61, 0x65, 0x6f, 0xa5, 0xaa, 0xab, 0xcc, 0xcd, 0xdd, 0xfe, 0xff}) {
    EXPECT_EQ(call("is_readable", byte * 0x0101'0101'0101'0101), 0U) << byte;
  }
  for (const Word number : {0x3f80'0000U, 0x4000'0000U, 0x4048'f5c3U, 0x7fff'ffffU, 0x8000'0000U, 0xdead'beefU}) {
    EXPECT_EQ(call("is_readable", number), 0U) << number;
  }
}

TEST_F(WrongPointers, WhatFreeLeavesInABlockFaults) {
  call("allocate", 3 << 20);
  const Word block = call("allocate", 100);
  EXPECT_EQ(call("is_readable", block >> 12), 0U);
  EXPECT_EQ(call("is_readable", block >> 12 ^ block), 0U);
}

TEST_F(WrongPointers, ThoseOfAnotherSandboxFault) {
  const std::shared_ptr<std::byte> block = region->allocate(100);
  const std::array pointers = {call("allocate", 100), call("page"), reinterpret_cast<Word>(block.get())};
  for (const Word pointer : pointers) {
    EXPECT_EQ(call("is_readable", pointer), 1U);
  }
  instance.reset();
  region = LastingRegion::create();
  start("escapes");
  call("allocate", 100);
  call("page");
  for (const Word pointer : pointers) {
    EXPECT_EQ(call("is_readable", pointer), 0U) << pointer;
  }
}

TEST_F(WrongPointers, TheHostGoesByTheUpperBitsToo) {
  const Word ends = call("full_pipe");
  const Word own = call("page");
  for (const Word alias : {own % translator::kNarrowSize, own % CHERI_JNI_SPAN + 0x7f00'0000'0000}) {
    EXPECT_EQ(system_call(SYS_write, call("load_int", ends, 1), alias, 1), -EFAULT);
    std::array<std::byte, 1> byte{};
    with_guest([&](Guest& guest) {
      EXPECT_THAT(process::fault_of([&] { guest.read(GuestPointer(alias), byte); }),
                  IsFault(Reason::kOutOfBounds, "not accessible"));
    });
  }
}

TEST_F(WrongPointers, ThePoolAndTheChannelsOpenAsTheyAreNeeded) {
  const std::shared_ptr<std::byte> block = region->allocate(5 << 20);
  const Word last = reinterpret_cast<Word>(block.get()) + (5 << 20) - 1;
  call("poke", last, 7);
  instance->terminate({Reason::kTerminated, "enough"});
  expect_recovery();
  EXPECT_EQ(call("peek", last), 7U);

  std::latch all_have_asked(40);
  std::vector<std::jthread> threads(40);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      EXPECT_EQ(call("add", 2, 3), 5U);
      all_have_asked.arrive_and_wait();
    });
  }
}

// Buffers whose own pages are mapped in the window.
class LoansInPlace : public Escapes {
 protected:
  static constexpr Word kSize = 1 << 16;

  void SetUp() override {
    Escapes::SetUp();
    std::ranges::fill(bytes, std::byte{3});
  }

  Word lend_slice(std::span<std::byte> slice, bool writable) {
    const Word pointer = lend_part({bytes, true, nullptr, memory}, slice, writable);
    EXPECT_EQ(call("peek", pointer), 3U);
    return pointer;
  }

  // What the runtime gets for a moment, a hostile library can keep.
  std::int64_t take_file(Word pointer) {
    const cheri_jni_file_request request{CHERI_JNI_OPEN_LOAN, round_down(pointer, CHERI_JNI_PAGE), 0, 0, 0, 0};
    const SharedMemory loan = lend(process::bytes_terms(sizeof request));
    loan.bytes.copy_from(std::as_bytes(std::span(&request, 1)));
    return static_cast<std::int64_t>(call("runtime_call", CHERI_JNI_ASK_ABOUT_FILE, loan.pointer));
  }

  std::int64_t map_again(Word pointer, Word size) {
    return system_call(SYS_mremap, pointer, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, CHERI_JNI_RUNTIME_BEGIN);
  }

  std::shared_ptr<ShareableMemory> memory = ShareableMemory::allocate(kSize);
  const std::span<std::byte> bytes = memory->bytes();
};

TEST_F(LoansInPlace, AReadOnlyOneCannotBeWrittenInAnyWay) {
  const Word pointer = lend_slice(bytes, false);
  const std::int64_t file = take_file(pointer);
  ASSERT_EQ(file, CHERI_JNI_LOAN_FILE);
  EXPECT_EQ(system_call(SYS_mprotect, pointer, kSize, kReadWrite), -EACCES);
  EXPECT_EQ(system_call(SYS_mprotect, map_again(pointer, kSize), kSize, kReadWrite), -EACCES);
  EXPECT_EQ(system_call(SYS_mmap, 0, kSize, kReadWrite, MAP_SHARED, file), -EACCES);
  EXPECT_EQ(system_call(SYS_madvise, pointer, kSize, MADV_REMOVE), -EACCES);
  EXPECT_EQ(system_call(SYS_pwrite64, file, call("page"), 1, 0), -EBADF);
  EXPECT_EQ(system_call(SYS_fallocate, file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, kSize), -EBADF);
  EXPECT_EQ(system_call(SYS_ftruncate, file, 0), -EBADF);
  EXPECT_EQ(system_call(SYS_getrandom, pointer, 8), -EFAULT);
  call("poke", system_call(SYS_mmap, 0, kSize, kReadWrite, MAP_PRIVATE, file), 1);
  EXPECT_THAT(fault_in("poke", pointer, 1), IsFault(Reason::kPermission, "read-only byte[65536]"));
  EXPECT_THAT(bytes, Each(std::byte{3}));
  expect_recovery();
}

TEST_F(LoansInPlace, ASliceGivesAwayNothingElse) {
  const Word pointer = lend_slice(bytes.subspan(100, 20'000), true);
  EXPECT_EQ(take_file(pointer), -ENOENT);
  EXPECT_NE(call("peek", pointer - 1), 3U);
  EXPECT_NE(call("peek", pointer + 20'000), 3U);
  const std::int64_t longer = map_again(round_down(pointer, CHERI_JNI_PAGE), kSize);
  ASSERT_GT(longer, 0);
  EXPECT_NE(call("peek", longer + 40'000), 3U);
  EXPECT_THAT(fault_in("poke", longer + 40'000, 1), IsFault(Reason::kOutOfBounds, "offset 39900 of byte[20000]"));
  EXPECT_THAT(bytes, Each(std::byte{3}));
  expect_recovery();
}

TEST_F(LoansInPlace, ALongerMappingReachesNoOtherBuffer) {
  const std::shared_ptr<ShareableMemory> neighbour = ShareableMemory::allocate(kSize);
  std::ranges::fill(neighbour->bytes(), std::byte{4});
  const std::int64_t longer = map_again(lend_slice(bytes, true), 2 * kSize);
  EXPECT_EQ(call("peek", longer + kSize - 1), 3U);
  EXPECT_THAT(fault_in("poke", longer + 2 * kSize - 1, 1), IsFault(Reason::kBusError, "SIGBUS"));
  EXPECT_THAT(neighbour->bytes(), Each(std::byte{4}));
  expect_recovery();
}

TEST_F(LoansInPlace, ReplacingItsPagesLeavesJavasAlone) {
  const Word pointer = lend_slice(bytes, true);
  EXPECT_EQ(system_call(SYS_mprotect, pointer, kSize, PROT_NONE), 0);
  EXPECT_EQ(system_call(SYS_mmap, pointer, kSize, kReadWrite, kPrivate | MAP_FIXED, -1), pointer);
  call("poke", pointer, 1);
  EXPECT_EQ(system_call(SYS_munmap, pointer, kSize), 0);
  EXPECT_EQ(system_call(SYS_ftruncate, take_file(pointer), 0), -EBADF);
  EXPECT_THAT(bytes, Each(std::byte{3}));
}

TEST_F(LoansInPlace, AFreedOneIsGoneFromEveryMapping) {
  const std::int64_t kept = map_again(lend_slice(bytes, true), kSize);
  EXPECT_EQ(call("peek", kept), 3U);
  loans().end(bytes.data());
  memory.reset();
  const std::shared_ptr<ShareableMemory> next = ShareableMemory::allocate(kSize);
  EXPECT_THAT(fault_in("poke", kept, 1), IsFault(Reason::kBusError, "SIGBUS"));
  EXPECT_THAT(next->bytes(), Each(std::byte{0}));
  expect_recovery();
}

TEST_F(LoansInPlace, RevokingSparesOnlyASandboxThatLetsGo) {
  Word pointer = lend_slice(bytes, true);
  instance->borrowed_buffers()->revoke();
  EXPECT_EQ(call("add", 2, 3), 5U);
  EXPECT_THAT(fault_in("poke", pointer, 2), IsFault(Reason::kUseAfterFree, "no longer on loan"));
  for (const bool keeps_file : {true, false}) {
    expect_recovery();
    pointer = lend_slice(bytes, true);
    EXPECT_GT(keeps_file ? take_file(pointer) : map_again(pointer, kSize), 0);
    instance->borrowed_buffers()->revoke();
    EXPECT_THAT(fault_in("add", 2, 3), IsFault(Reason::kTerminated, "still has a direct buffer mapped"));
  }
  EXPECT_THAT(bytes, Each(std::byte{3}));
  expect_recovery();
}

TEST_F(Escapes, ARefusedInstructionIsNamed) {
  const Fault fault = fault_in("use_transaction");
  EXPECT_THAT(fault, IsFault(Reason::kCrash, "does not run `xend`"));
  EXPECT_THAT(process::functions_of(fault), Contains("use_transaction"));
  expect_recovery();
}

}  // namespace
}  // namespace cheri_jni::binary::translated
