#include "libcheri-jni/system/testing/sandbox.h"

#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <utility>

#include "libcheri-jni/system/descriptors/retired_numbers.h"

namespace cheri_jni::system_calls {
namespace {

std::string describe(const Request& request) {
  constexpr std::array kKinds = {"call", "read", "write", "read-descriptor", "write-descriptor", "connect", "listen"};
  return kKinds.at(static_cast<std::size_t>(request.kind)) + (" " + request.target) +
         (request.look_suffices ? " or look" : "");
}

}  // namespace

bool TestAuthority::learn_or_deny(const Request& request) {
  const std::lock_guard lock(mutex_);
  ungranted_.push_back(describe(request));
  return learning;
}

void TestAuthority::set_application(Application application) {
  const std::lock_guard lock(mutex_);
  application_ = std::move(application);
}

bool TestAuthority::has_application() {
  const std::lock_guard lock(mutex_);
  return application_ != nullptr;
}

bool TestAuthority::ask_application(const Request& request) {
  std::unique_lock lock(mutex_);
  questions_.push_back(describe(request));
  const Application application = application_;
  lock.unlock();
  return application(request);
}

std::vector<std::string> TestAuthority::take_ungranted() {
  const std::lock_guard lock(mutex_);
  return std::exchange(ungranted_, {});
}

std::vector<std::string> TestAuthority::take_questions() {
  const std::lock_guard lock(mutex_);
  return std::exchange(questions_, {});
}

void TestSandbox::add_bytes(TestCall& request, std::size_t index, const void* bytes, std::size_t size) {
  request.words[index] = request.memory.size();
  request.is_pointer[index] = true;
  request.memory.resize(request.memory.size() + size);
  std::memcpy(&request.memory[request.words[index]], bytes, size);
}

SandboxTest::SandboxTest() : root_(std::filesystem::canonical(testing::TempDir()) / "system-test-XXXXXX") {
  EXPECT_NE(mkdtemp(root_.data()), nullptr);
  authority_.granted.name = testing::UnitTest::GetInstance()->current_test_info()->name();
  std::filesystem::create_directory(at("in"));
  std::filesystem::create_directory(at("out"));
  put("in/file", "public");
  put("secret", "secret");
}

SandboxTest::~SandboxTest() {
  restart();
  release_retired_numbers(&authority_);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root_)) {
    if (!entry.is_symlink()) {
      chmod(entry.path().c_str(), S_IRWXU);  // The sandbox may have locked a directory.
    }
  }
  std::filesystem::remove_all(root_);
}

TestSandbox& SandboxTest::sandbox() {
  if (sandbox_ == nullptr) {
    sandbox_ = TestSandbox::create(authority_);
  }
  return *sandbox_;
}

void SandboxTest::grant_directories() {
  authority_.granted.read = {at("in")};
  authority_.granted.write = {at("out")};
}

void SandboxTest::put(const std::string& name, const std::string& bytes) const { std::ofstream(at(name)) << bytes; }

void SandboxTest::put_link(const std::string& name, const std::string& target) const {
  std::filesystem::create_symlink(target, at(name));
}

std::string SandboxTest::contents(const std::string& name) const {
  std::ifstream file(at(name));
  return {std::istreambuf_iterator<char>(file), {}};
}

bool SandboxTest::has(const std::string& name) const {
  return std::filesystem::exists(std::filesystem::symlink_status(at(name)));
}

std::string SandboxTest::sandbox_reads(const std::string& path) {
  const std::int64_t file = call(SYS_open, path, O_RDONLY);
  if (file < 0) {
    return strerrorname_np(static_cast<int>(-file));
  }
  std::array<char, 4096> bytes{};
  const std::int64_t size = call(SYS_read, file, &bytes, bytes.size());
  EXPECT_EQ(call(SYS_close, file), 0);
  return size < 0 ? strerrorname_np(static_cast<int>(-size)) : std::string(bytes.data(), size);
}

}  // namespace cheri_jni::system_calls
