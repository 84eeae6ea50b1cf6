#include "libcheri-jni/system/broker.h"

#include <dirent.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <random>
#include <thread>

#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/descriptors/retired_numbers.h"
#include "libcheri-jni/system/testing/sandbox.h"

namespace cheri_jni::system_calls {
namespace {

constexpr Word kMemoryStart = Word{1} << 44;

// Both sides of one call. It checks that the broker keeps the rules about waits.
class FakeCall final : public Guest, public Host {
 public:
  FakeCall(TestAuthority& authority, std::vector<std::byte>& memory) : authority_(authority), memory_(memory) {}
  ~FakeCall() override { EXPECT_EQ(waits_, 0); }

  void read(GuestPointer from, std::span<std::byte> to) override {
    std::copy_n(find(from, to.size()), to.size(), to.begin());
  }
  void write(GuestPointer to, std::span<const std::byte> from) override {
    std::copy(from.begin(), from.end(), find(to, from.size()));
  }
  std::optional<std::string> read_string(GuestPointer from, std::size_t limit) override {
    for (std::string result; result.size() <= limit;) {
      const auto next = static_cast<char>(*find(GuestPointer(from.unchecked() + result.size()), 1));
      if (next == '\0') {
        return result;
      }
      result += next;
    }
    return std::nullopt;
  }

  void before_wait(Guest&) override { ++waits_; }
  void after_wait(Guest&) override { --waits_; }
  bool wants_requests() override { return authority_.has_application(); }
  bool permits(const Request& request) override {
    EXPECT_GT(waits_, 0);
    return authority_.ask_application(request);
  }

  SharedMemory lend_copy(const LoanTerms&) override { std::abort(); }
  std::optional<Word> reserve_in_place() override { std::abort(); }
  void place(Word, std::byte*, const LoanTerms&) override { std::abort(); }
  void withdraw(Word) noexcept override { std::abort(); }
  SharedMemory share(GuestPointer, std::size_t) override { std::abort(); }
  void begin(Guest&) override { std::abort(); }
  void end(Guest&) noexcept override { std::abort(); }
  Word serve(Guest&, Word, const HostArguments&) override { std::abort(); }

 private:
  std::byte* find(GuestPointer pointer, std::size_t size) {
    EXPECT_EQ(waits_, 0);
    const Word offset = pointer.unchecked() - kMemoryStart;
    if (offset > memory_.size() || size > memory_.size() - offset) {
      throw Fault(Reason::kOutOfBounds, "outside the test's memory");
    }
    return memory_.data() + offset;
  }

  TestAuthority& authority_;
  std::vector<std::byte>& memory_;
  int waits_ = 0;
};

class BrokeredSandbox final : public TestSandbox {
 public:
  explicit BrokeredSandbox(TestAuthority& authority) : authority_(authority), broker_(Broker::create(authority)) {}

  void end() override { broker_->cancel(); }
  Word first_argument_address() override { return kMemoryStart; }

 private:
  std::int64_t run(TestCall& request) override {
    std::array<Word, 6> words = request.words;
    for (std::size_t i = 0; i < words.size(); ++i) {
      words[i] += request.is_pointer[i] ? kMemoryStart : 0;
    }
    FakeCall call(authority_, request.memory);
    return broker_->call(call, call, request.number, words);
  }

  TestAuthority& authority_;
  std::unique_ptr<Broker> broker_;
};

int lowest_free_descriptor() { return Descriptor(open("/dev/null", O_RDONLY)).get(); }

using BrokerTest = SandboxTest;

TEST_F(BrokerTest, HarmlessCallsNeedNoGrant) {
  timespec time{};
  timespec pause{0, 1000};
  std::array<Word, 4> random{};
  EXPECT_EQ(call(SYS_getpid), getpid());
  EXPECT_EQ(call(SYS_clock_gettime, CLOCK_REALTIME, &time), 0);
  EXPECT_GT(time.tv_sec, 0);
  EXPECT_EQ(call(SYS_clock_nanosleep, CLOCK_REALTIME, TIMER_ABSTIME, &time, 0), 0);
  EXPECT_EQ(call(SYS_nanosleep, &pause, 0), 0);
  EXPECT_EQ(call(SYS_getrandom, &random, sizeof random, 0), 32);
  EXPECT_NE(random[0], random[3]);
  EXPECT_EQ(call(SYS_clock_gettime, -6, &time), -EINVAL);
  EXPECT_THAT(authority_.take_ungranted(), testing::IsEmpty());
}

TEST_F(BrokerTest, AGrantedCallFillsItsStructure) {
  authority_.granted.system_calls = {"uname"};
  utsname name{};
  EXPECT_EQ(call(SYS_uname, &name), 0);
  EXPECT_STREQ(name.sysname, "Linux");
  EXPECT_EQ(call(SYS_getuid), -ENOSYS);
}

TEST_F(BrokerTest, DescriptorsAreCloseOnExecAndEndWithTheInstance) {
  grant_directories();
  const auto file = static_cast<int>(call(SYS_open, at("in/file"), O_RDONLY));
  EXPECT_EQ(call(SYS_fcntl, file, F_SETFD, 0), 0);
  EXPECT_EQ(fcntl(file, F_GETFD), FD_CLOEXEC);
  restart();
  EXPECT_TRUE(is_retired_number(file));
}

TEST_F(BrokerTest, APipeThatDoesNotFitLeavesNothingOpen) {
  ASSERT_EQ(call(SYS_access, "/", F_OK), 0);  // This closes what earlier tests kept for Java's locks.
  const LoweredLimit limit(RLIMIT_NOFILE, 100);
  std::vector<std::int64_t> numbers;
  while (numbers.emplace_back(call(SYS_dup, 0)) >= 0) {
  }
  EXPECT_EQ(numbers.size(), 76U);
  EXPECT_EQ(call(SYS_dup2, 0, 1 << 30), -EBADF);
  std::array<int, 2> ends{};
  EXPECT_EQ(call(SYS_close, numbers[0]) + call(SYS_close, numbers[1]), 0);
  EXPECT_EQ(call(SYS_pipe, &ends), -ENFILE);
  EXPECT_EQ(call(SYS_dup, 0), numbers[0]);
  EXPECT_EQ(call(SYS_dup, 0), numbers[1]);
}

TEST_F(BrokerTest, ALockNeverWaitsForJavas) {
  grant_directories();
  const Descriptor java(open(at("out/db").c_str(), O_RDWR | O_CREAT, 0600));
  ASSERT_EQ(lockf(java.get(), F_TLOCK, 10), 0);
  const auto file = call(SYS_open, at("out/db"), O_RDWR);
  struct flock within = {F_WRLCK, SEEK_SET, 2, 8, 0};
  struct flock wider = {F_WRLCK, SEEK_SET, 2, 9, 0};
  testing::internal::CaptureStderr();
  EXPECT_EQ(call(SYS_fcntl, file, F_SETLKW, &within), 0);
  EXPECT_EQ(call(SYS_fcntl, file, F_SETLKW, &wider), -EAGAIN);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("overlaps one of Java's"));
}

TEST_F(BrokerTest, ALongWaitForALockIsLogged) {
  grant_directories();
  const Descriptor other(open(at("out/db").c_str(), O_RDWR | O_CREAT, 0600));
  struct flock lock = {F_WRLCK, SEEK_SET, 0, 0, 0};
  ASSERT_EQ(fcntl(other.get(), F_OFD_SETLK, &lock), 0);
  const auto file = call(SYS_open, at("out/db"), O_RDWR);
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
  const std::array owned{Descriptor(ends[0]), Descriptor(ends[1]), Descriptor(dup(STDERR_FILENO))};
  dup2(ends[1], STDERR_FILENO);
  const std::jthread waiter([&] { EXPECT_EQ(call(SYS_fcntl, file, F_SETLKW, &lock), 0); });
  pollfd logged{ends[0], POLLIN, 0};
  std::array<char, 512> line{};
  EXPECT_TRUE(poll(&logged, 1, 60'000) == 1 && read(ends[0], line.data(), line.size() - 1) > 0);
  dup2(owned[2].get(), STDERR_FILENO);
  EXPECT_THAT(line.data(), testing::HasSubstr("has waited long for a record lock"));
  const struct flock unlock = {F_UNLCK, SEEK_SET, 0, 0, 0};
  EXPECT_EQ(fcntl(other.get(), F_OFD_SETLK, &unlock), 0);
}

TEST_F(BrokerTest, AnInstanceThatHasWaitedKeepsNoDescriptor) {
  const int next = lowest_free_descriptor();
  timespec pause{0, 1000};
  EXPECT_EQ(call(SYS_nanosleep, &pause, 0), 0);
  EXPECT_EQ(lowest_free_descriptor(), next);
}

TEST_F(BrokerTest, WaitsWorkAndEndWithNoDescriptorToSpare) {
  const LoweredLimit limit(RLIMIT_NOFILE, 100);
  while (call(SYS_open, "/dev/null", O_RDONLY) >= 0) {
  }
  timespec forever{INT64_MAX, 0};
  const std::jthread sleeper([&] { EXPECT_EQ(call(SYS_nanosleep, &forever, 0), -EINTR); });
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(call(SYS_poll, 0, 0, 35), 0);
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(35));
  sandbox().end();
}

TEST_F(BrokerTest, OneSandboxsRefusalsDoNotSilenceAnothers) {
  testing::internal::CaptureStderr();
  for (Word number = 1000; number < 1200; ++number) {
    EXPECT_EQ(call(number), -ENOSYS);
  }
  TestAuthority other;
  other.granted.name = "other";
  EXPECT_EQ(TestSandbox::create(other)->call(1000), -ENOSYS);
  const std::string lines = testing::internal::GetCapturedStderr();
  EXPECT_EQ(std::ranges::count(lines, '\n'), 102);
  EXPECT_THAT(lines, testing::EndsWith("Further ones are not logged.\ncheri-jni: sandbox \"other\" may not make system "
                                       "call 1000. No policy allows that.\n"));
}

TEST_F(BrokerTest, ACallKeepsItsFileThoughTheDescriptorIsClosedUnderIt) {
  grant_directories();
  const auto file = call(SYS_creat, at("out/file"), 0600);
  std::vector<Descriptor> reused;
  authority_.set_application([&](const Request&) {
    EXPECT_EQ(call(SYS_close, file), 0);
    for (int count = 0; count < 4; ++count) {
      reused.emplace_back(open(at("secret").c_str(), O_WRONLY));
    }
    return true;
  });
  EXPECT_EQ(call(SYS_write, file, "own", 3), 3);
  EXPECT_EQ(contents("out/file"), "own");
  EXPECT_EQ(contents("secret"), "secret");
}

TEST_F(BrokerTest, LargeAndScatteredTransfersAreWhole) {
  grant_directories();
  const auto file = call(SYS_open, at("out/file"), O_CREAT | O_RDWR, 0600);
  const auto bytes = std::make_unique<std::array<char, 700'001>>();
  bytes->back() = 'z';
  EXPECT_EQ(call(SYS_pwrite64, file, bytes.get(), bytes->size(), 5), 700'001);
  bytes->back() = 0;
  EXPECT_EQ(call(SYS_pread64, file, bytes.get(), bytes->size(), 5), 700'001);
  EXPECT_EQ(bytes->back(), 'z');

  std::array<Word, 7> vector = {kMemoryStart + 49, 2, 0, 0, kMemoryStart + 48, 1, 'a' | 'b' << 8 | 'c' << 16};
  EXPECT_EQ(call(SYS_writev, file, &vector, 3), 3);
  EXPECT_EQ(contents("out/file").substr(0, 3), "bca");
}

TEST_F(BrokerTest, ADirectoryCanBeListed) {
  grant_directories();
  std::array<char, 512> entries{};
  const auto size = call(SYS_getdents64, call(SYS_open, at("in"), O_DIRECTORY), &entries, entries.size());
  ASSERT_GT(size, 0);
  EXPECT_THAT(std::string(entries.data(), size), testing::HasSubstr("file"));
}

TEST_F(BrokerTest, ABadPointerFaults) {
  EXPECT_THROW(call(SYS_write, STDOUT_FILENO, "short", 100), Fault);
  EXPECT_THROW(call(SYS_open, 0, O_RDONLY), Fault);
}

TEST_F(BrokerTest, PipesBlockAndPoll) {
  std::array<int, 2> ends{};
  ASSERT_EQ(call(SYS_pipe2, &ends, 0), 0);
  std::array<pollfd, 2> polled{{{ends[0], POLLIN, 0}, {999, POLLIN, 0}}};
  EXPECT_EQ(call(SYS_poll, &polled, 2, -1), 1);
  EXPECT_EQ(polled[1].revents, POLLNVAL);
  Word readable = 1U << ends[0];
  Word writable = 1U << ends[1];
  EXPECT_EQ(call(SYS_select, 32, &readable, &writable, 0, 0), 1);
  EXPECT_EQ(readable, 0U);
  EXPECT_EQ(writable, 1U << ends[1]);

  const std::jthread writer([&] { EXPECT_EQ(call(SYS_write, ends[1], std::string(200'000, 'x'), 200'000), 200'000); });
  std::array<char, 8192> bytes{};
  for (std::int64_t total = 0, size = 0; total < 200'000; total += size) {
    size = call(SYS_read, ends[0], &bytes, bytes.size());
    ASSERT_GT(size, 0);
  }
  EXPECT_EQ(call(SYS_fcntl, ends[0], F_SETFL, O_NONBLOCK), 0);
  EXPECT_EQ(call(SYS_read, ends[0], &bytes, bytes.size()), -EAGAIN);
}

TEST_F(BrokerTest, CancellingEndsEveryWait) {
  grant_directories();
  std::array<int, 2> ends{};
  ASSERT_EQ(call(SYS_pipe2, &ends, 0), 0);
  const auto holder = TestSandbox::create(authority_);
  struct flock lock = {F_WRLCK, SEEK_SET, 0, 0, 0};
  ASSERT_EQ(holder->call(SYS_fcntl, holder->call(SYS_creat, at("out/db"), 0600), F_SETLK, &lock), 0);
  const auto file = call(SYS_open, at("out/db"), O_RDWR);
  timespec forever{INT64_MAX, 0};
  int byte = 0;
  const std::jthread reader([&] { EXPECT_EQ(call(SYS_read, ends[0], &byte, 1), -EINTR); });
  const std::jthread sleeper([&] { EXPECT_EQ(call(SYS_nanosleep, &forever, 0), -EINTR); });
  const std::jthread locker([&] { EXPECT_EQ(call(SYS_fcntl, file, F_SETLKW, &lock), -EINTR); });
  EXPECT_EQ(call(SYS_poll, 0, 0, 20), 0);
  sandbox().end();
  EXPECT_EQ(call(SYS_poll, 0, 0, -1), -EINTR);
}

// Either signal would kill this test.
TEST_F(BrokerTest, WritesRaiseNoSignal) {
  grant_directories();
  std::array<int, 2> ends{};
  ASSERT_EQ(call(SYS_pipe, &ends), 0);
  ASSERT_EQ(call(SYS_close, ends[0]), 0);
  EXPECT_EQ(call(SYS_write, ends[1], "x", 1), -EPIPE);

  const auto file = call(SYS_creat, at("out/file"), 0600);
  const LoweredLimit limit(RLIMIT_FSIZE, 1 << 30);
  EXPECT_EQ(call(SYS_pwrite64, file, "x", 1, 1 << 30), -EFBIG);
  EXPECT_EQ(call(SYS_ftruncate, file, 1L << 31), -EFBIG);
  EXPECT_EQ(call(SYS_truncate, at("out/file"), 1L << 31), -EFBIG);
}

TEST_F(BrokerTest, TheApplicationIsAskedAboutEachTransfer) {
  grant_directories();
  const auto file = call(SYS_open, at("out/file"), O_CREAT | O_RDWR, 0600);
  authority_.set_application([](const Request&) { return false; });
  timespec time{};
  EXPECT_EQ(call(SYS_write, file, "x", 1), -EACCES);
  EXPECT_EQ(call(SYS_read, file, &time, 1), -EACCES);
  EXPECT_EQ(call(SYS_clock_gettime, CLOCK_REALTIME, &time), -EPERM);
  EXPECT_THAT(authority_.take_questions(), testing::ElementsAre(text("write-descriptor ", file),
                                                                text("read-descriptor ", file), "call clock_gettime"));
  EXPECT_EQ(contents("out/file"), "");
}

TEST_F(BrokerTest, RandomCallsHarmNothing) {
  grant_directories();
  const int next = lowest_free_descriptor();
  ASSERT_EQ(call(SYS_chdir, at("out")), 0);
  ASSERT_EQ(call(SYS_close, STDOUT_FILENO) + call(SYS_close, STDERR_FILENO), 0);
  sandbox().end();  // So that none waits.
  const LoweredLimit limit(RLIMIT_FSIZE, 1 << 20);
  std::array<char, 256> memory{};
  std::memcpy(memory.data(), "a\0b\0../secret\0../in/file", 25);
  const std::vector<Word> values = {0,
                                    1,
                                    2,
                                    4,
                                    8,
                                    static_cast<Word>(next),
                                    static_cast<Word>(next + 1),
                                    0777,
                                    O_CREAT | O_RDWR,
                                    AT_EMPTY_PATH,
                                    Word{1} << 63,
                                    ~Word{0},
                                    static_cast<Word>(AT_FDCWD),
                                    kMemoryStart,
                                    kMemoryStart + 2,
                                    kMemoryStart + 4,
                                    kMemoryStart + 14,
                                    kMemoryStart + 64};
  std::mt19937 random(1);
  const auto pick = [&] { return values[random() % values.size()]; };
  int successes = 0;
  testing::internal::CaptureStderr();
  for (int round = 0; round < 20'000; ++round) {
    try {
      auto copy = memory;
      const Word number = random() % 335;
      const bool goes_on_network = number == SYS_connect || number == SYS_bind || number == SYS_listen ||
                                   number == SYS_sendto || number == SYS_sendmsg || number == SYS_sendmmsg;
      successes += !goes_on_network && call(number, pick(), pick(), pick(), pick(), pick(), &copy) >= 0 ? 1 : 0;
    } catch (const Fault& fault) {
      EXPECT_EQ(fault.reason(), Reason::kOutOfBounds);
    }
  }
  testing::internal::GetCapturedStderr();
  restart();
  release_retired_numbers(&authority_);
  EXPECT_GT(successes, 400);
  EXPECT_EQ(contents("secret") + contents("in/file"), "secretpublic");
  EXPECT_EQ(lowest_free_descriptor(), next);
}

}  // namespace

std::unique_ptr<TestSandbox> TestSandbox::create(TestAuthority& authority) {
  return std::make_unique<BrokeredSandbox>(authority);
}

}  // namespace cheri_jni::system_calls
