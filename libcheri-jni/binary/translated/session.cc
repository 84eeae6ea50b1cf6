#include "libcheri-jni/binary/translated/session.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <future>
#include <set>

#include "libcheri-jni/binary/environment/remove_tree.h"
#include "libcheri-jni/binary/libraries/search_path.h"
#include "libcheri-jni/binary/session/crash_report.h"
#include "libcheri-jni/binary/translated/guest_run.h"
#include "libcheri-jni/binary/translated/thread_calls.h"
#include "libcheri-jni/binary/translated/tuner.h"
#include "libcheri-jni/setup_failure.h"
#include "libcheri-jni/support/fence.h"
#include "libcheri-jni/support/kernel_facts.h"

namespace cheri_jni::binary::translated {
namespace {

using namespace std::chrono_literals;

// For a guest to say where it is. That code has never run before, so it has to be translated first.
constexpr auto kGrace = 2s;

// For a thread to come back from a JNI function, and do the same.
constexpr auto kGraceInJava = 500ms;

// More than one thread can bring into memory, and about what the kernel and the translator keep for one.
constexpr std::uint64_t kBytesPerMillisecond = 4 << 20;
constexpr std::uint64_t kBytesPerThread = 64 << 10;

constexpr std::uint64_t kBytesForTraces = 32 << 20;

std::atomic<std::uint64_t> sessions_made = 0;

// gVisor says that a file has no holes, and tells only how much all files in memory hold together. What they have
// grown by since they held `least` counts then, so that a predecessor's pages do not.
std::uint64_t bytes_in_memory_file(int file, std::atomic<std::uint64_t>& least) {
  struct stat status{};
  fstat(file, &status);
  const auto bytes = static_cast<std::uint64_t>(status.st_blocks) * 512;
  if (std::cmp_less(bytes, status.st_size)) {
    return bytes;
  }
  const std::optional<unsigned long> all = number_after("\nShmem:", read_facts(AT_FDCWD, "/proc/meminfo"), 10);
  const std::uint64_t before = std::min<std::uint64_t>(least, all.value_or(UINT64_MAX));
  least = before;
  return all ? (*all - before) * 1024 : bytes;
}

// The JVM exits with its instances alive, and there is no other process to clean up after it.
std::shared_ptr<TemporaryRoot> remove_at_exit(std::shared_ptr<TemporaryRoot> root) {
  [[clang::no_destroy]] static std::mutex mutex;
  [[clang::no_destroy]] static std::set<std::weak_ptr<TemporaryRoot>, std::owner_less<>> roots;
  [[maybe_unused]] static const int registered = std::atexit([] {
    const std::lock_guard lock(mutex);
    for (const auto& known : roots) {
      if (const auto live = known.lock(); live != nullptr && live->is_intact()) {
        cheri_jni_remove_tree(live->path().c_str());
      }
    }
  });
  const std::lock_guard lock(mutex);
  std::erase_if(roots, [](const auto& known) { return known.expired(); });
  roots.insert(root);
  return root;
}

}  // namespace

Factory::Factory(std::shared_ptr<const LibraryFile> first_library, const std::string& runtime_path,
                 Authority& given_authority)
    : authority(given_authority),
      libraries(std::move(first_library)),
      runtime(path_in_sandbox(runtime_path)),
      runtime_file(open(runtime_path.c_str(), O_RDONLY | O_CLOEXEC)),
      environment(authority.policy()),
      thread_budget("/proc/self/cgroup", "/sys/fs/cgroup") {
  if (!runtime_file.is_open()) {
    fail_setup(text("cannot start a translated sandbox: opening ", runtime));
  }
  environment.libraries().add(runtime, runtime_file.get());
  environment.libraries().add(libraries.first().path(), libraries.first().descriptor());
}

Session::Session(const SessionSetup& setup, Owner& owner, std::shared_ptr<Factory> factory)
    : BinarySession(setup, owner, true),
      identity_(++sessions_made),
      factory_(std::move(factory)),
      memory_(region()->take_file()),
      temporary_directory_(remove_at_exit(factory_->environment.temporary_root()), text(++factory_->instances_made)),
      shown_files_(*region()) {
  Environment& environment = factory_->environment;
  std::vector<std::string> arguments = global_system_libraries();
  arguments.insert(arguments.begin(), factory_->runtime);
  if (const auto& directories = environment.inherited_library_path()) {
    arguments.insert(arguments.begin(), {"--library-path", *directories});
  }
  std::vector<std::string> variables = environment.variables();
  if (!factory_->authority.policy().environment.contains("TMPDIR")) {
    variables.push_back(text("TMPDIR=", temporary_directory_.path()));
  }
  Program program = map_loader(window_, arguments, variables);
  first_thread.start = program.start;
  first_thread.facts.id = getpid();
  baseline_.emplace(
      environment.libraries(), temporary_directory_,
      TranslatedBaseline::Guest{window_, threads_, std::move(program.auxiliary_vector), [this] { return measure(0); },
                                [this] { return (attention() & kKilled) != 0; }});
  broker_ = Broker::create_for_binary(factory_->authority, *baseline_);
  const cheri_jni_layout& layout = region()->layout();
  // Once addresses are being used again, a stale pointer's low 32 bits could be those of a live one.
  if (layout.stale_end > layout.heap) {
    window_.machine().widen();
  }
}

void Session::install(const cheri_jni_entries& entries) {
  const std::lock_guard lock(mutex_);
  if (installed_ != nullptr) {
    throw broken_protocol("it gave its entries twice");
  }
  entries_ = entries;
  window_.machine().set_return_address(entries.call_return);
  installed_ = &entries_;
}

// A wild pointer's low bits could name any page of the pool's low part, so that is mapped only as it comes into use.
void Session::reach_pool(Word size) {
  const cheri_jni_layout& layout = region()->layout();
  size = std::min({size, layout.pool_size, CHERI_JNI_LOW_POOL_SIZE});
  try {
    const std::lock_guard lock(files_mutex_);
    if (size > pool_reached_ && !has_ended()) {
      window_.map(layout.origin + CHERI_JNI_LOW_POOL + pool_reached_, size - pool_reached_,
                  Window::Placement::kReplacing, PROT_READ | PROT_WRITE,
                  {region()->lasting()->pool_file(), pool_reached_, true});
      pool_reached_ = size;
    }
  } catch (const system_calls::CallError& error) {
    fail({Reason::kLimitExceeded, text("it cannot map what its Java code has allocated: ", error_text(error.number))});
  } catch (const Fault& fault) {
    fail(fault);
  }
}

std::shared_ptr<const int> Session::runtime_file(GuestInteger<int> number) {
  const auto lasting = [](int file) { return file >= 0 ? std::make_shared<int>(file) : nullptr; };
  switch (number.unchecked()) {
    case CHERI_JNI_MEMORY_FILE:
      return lasting(memory_.get());
    case CHERI_JNI_LIBRARY_FILE:
      return lasting(factory_->libraries.first().descriptor());
    case CHERI_JNI_POOL_FILE:
      return lasting(region()->lasting()->pool_file());
    case CHERI_JNI_LOAN_FILE: {
      const std::lock_guard lock(files_mutex_);
      return loan_file_;
    }
    default:
      return nullptr;
  }
}

void Session::close_runtime_file(GuestInteger<int> number) {
  if (number == CHERI_JNI_LOAN_FILE) {
    const std::lock_guard lock(files_mutex_);
    loan_file_.reset();
  }
}

std::int64_t Session::ask_about_file(const cheri_jni_file_request& request, const std::shared_ptr<const int>& file) {
  const std::lock_guard lock(files_mutex_);
  if (request.kind != CHERI_JNI_OPEN_LOAN) {
    return shown_files_.is_full() ? -ENOMEM : -shown_files_.answer(request, file);
  }
  loan_file_ = share_descriptor(buffers().open_in_place(GuestPointer(request.address)));
  return *loan_file_ >= 0 ? CHERI_JNI_LOAN_FILE : -ENOENT;
}

// A figure up to `enough` may be too high.
std::uint64_t Session::measure(std::uint64_t enough) const {
  const std::uint64_t known = bytes_in_memory_file(memory_.get(), least_in_all_files_) +
                              window_.machine().memory_used() + threads_.count() * kBytesPerThread;
  // The guest's runtime puts private mappings nowhere else. Looking through all of the window would take seconds.
  const std::uint64_t most_private = region()->layout().heap_size + CHERI_JNI_RUNTIME_END - CHERI_JNI_RUNTIME_BEGIN;
  return known + window_.private_bytes(enough - std::min(known, enough), most_private);
}

bool Session::has_calls() {
  bool has_any = false;
  threads_.for_each([&](const GuestThread& thread) { has_any |= thread.calls != 0; });
  return has_any;
}

void Session::rouse_watcher() {
  const std::lock_guard lock(mutex_);
  attention_ &= ~kDormant;
  is_roused_ = true;
  roused_.notify_one();
}

void Session::expect_death() {
  if (const std::lock_guard lock(mutex_); !death_deadline_) {
    death_deadline_ = Clock::now() + kGrace;
  }
  rouse_watcher();
}

void Session::note_refusal(const std::string& instruction) {
  const std::lock_guard lock(mutex_);
  refused_ = instruction;
}

Fault Session::explain_exit(int status) {
  Fault fault = explain_death({Death::kExited, status}, *region(), loans(), limits());
  const std::lock_guard lock(mutex_);
  if (refused_.empty() ||
      region()->header(&cheri_jni_shared::crash).member(&cheri_jni_crash::number).load() != SIGILL) {
    return fault;
  }
  Fault refusal(Reason::kCrash, text("SIGILL: a translated sandbox does not run ", refused_,
                                     ". If the library needs that, use isolation=process"));
  refusal.set_frames(fault.frames());
  return refusal;
}

// A thread that is not found inside after the fence will see the flags when it arrives.
bool Session::stop(bool wants_traces) {
  attention_ |= kEnded | (wants_traces ? 0 : kKilled);
  heavy_fence();
  const bool is_seen = has_calls();
  threads_.for_each([](GuestThread& thread) {
    if (thread.state != GuestThread::State::kOutside) {
      thread.interrupt();
    }
  });
  rouse_watcher();
  return is_seen;
}

Session::Survey Session::survey() {
  Survey found;
  const bool is_killed = (attention_ & kKilled) != 0;
  const std::int64_t now = GuestThread::seconds();
  threads_.for_each([&](GuestThread& thread) {
    const GuestThread::State state = thread.state;
    const std::int64_t deadline = thread.request_deadline;
    found.is_any_running |= state == GuestThread::State::kRunning || deadline != 0;
    found.is_any_yet_to_trace |= !is_killed && thread.calls != 0 && !thread.has_left_trace;
    found.is_any_silent |= deadline != 0 && now > deadline;
    if (state != GuestThread::State::kOutside) {
      found.is_any_inside = true;
      found.is_any_to_wake |= thread.is_interrupted;
      if (thread.is_interrupted) {
        thread.wake();
      } else if (is_killed) {
        thread.interrupt();
      }
    }
  });
  return found;
}

// Memory is measured as often as it takes to catch the guest soon after its limit, and not at all while it is idle.
void Session::watch_while_alive() {
  const std::uint64_t growth = kBytesPerMillisecond * std::max(1U, std::thread::hardware_concurrency());
  Tuner tuner(window_.machine());
  for (Clock::time_point next_measure, next_sample; !has_ended();) {
    Survey found = survey();
    if (Clock::now() >= next_sample) {
      const cheri_jni_entries* known = entries();
      tuner.sample(known != nullptr && found.is_any_running, known != nullptr ? known->counters : 0);
      next_sample = Clock::now() + tuner.period();
    }
    if (Clock::now() >= next_measure) {
      if (!found.is_any_running) {
        attention_ |= kDormant;
        heavy_fence();
        found = survey();
        attention_ &= found.is_any_running ? ~kDormant : ~0U;
      }
      const std::uint64_t used = measure(limits().memory);
      if (used > limits().memory) {
        if (least_in_all_files_ != UINT64_MAX) {
          system_calls::log_once(name(),
                                 "was charged for the growth of all files in memory, as this kernel tells no more.");
        }
        fail(explain_death({Death::kKilledForMemory, 0}, *region(), loans(), limits()));
      }
      const std::chrono::milliseconds margin(std::min<std::uint64_t>((limits().memory - used) / growth, 1000));
      next_measure = Clock::now() + std::max(margin, 10ms);
    }
    if (found.is_any_silent) {
      fail({Reason::kTimeout, "the sandbox's runtime does not answer"});
    }
    std::unique_lock lock(mutex_);
    if (death_deadline_ && Clock::now() > *death_deadline_) {
      lock.unlock();
      fail(explain_exit(1));
      continue;
    }
    const bool is_idle = (attention_ & kDormant) != 0 && !death_deadline_;
    const Clock::time_point until = found.is_any_to_wake
                                        ? Clock::now() + 1ms
                                        : (is_idle ? Clock::now() + 24h : std::min(next_measure, next_sample));
    roused_.wait_until(lock, until, [&] { return is_roused_; });
    is_roused_ = false;
  }
}

void Session::wait_while(const std::function<bool()>& condition, Clock::time_point deadline) {
  for (auto pause = 50us; condition() && Clock::now() < deadline; pause = std::min(2 * pause, 5000us)) {
    std::this_thread::sleep_for(pause);
  }
}

// The JVM lives on, so what earlier calls printed should not go missing. No guest code need run for that.
void Session::write_out_output() {
  const cheri_jni_entries* known = entries();
  Word begin = 0;
  Word end = 0;
  if (known == nullptr || !window_.read(GuestPointer(known->output_begin), &begin, sizeof begin) ||
      !window_.read(GuestPointer(known->output_end), &end, sizeof end) || end <= begin) {
    return;
  }
  // The guest has chosen how much that is, and where it goes: perhaps to a pipe that nobody reads.
  try {
    const std::future<void> written = std::async(std::launch::async, [&] {
      GuestThread thread(window_.machine(), {}, true);
      GuestRun(*this, thread, nullptr).write_after_death(begin, end - begin);
    });
    while (written.wait_for(kGrace) != std::future_status::ready) {
      broker_->cancel();
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the ending has a cause already.
  }
}

void Session::watch() {
  watch_while_alive();
  // The code that is to leave a trace is the guest's, and may do anything else.
  const std::uint64_t most = std::min(limits().memory, UINT64_MAX - kBytesForTraces) + kBytesForTraces;
  const auto may_go_on = [&] { return measure(most) <= most; };
  wait_while([&] { return survey().is_any_yet_to_trace && may_go_on(); }, Clock::now() + kGraceInJava);
  wait_while([&] { return survey().is_any_inside && may_go_on(); }, Clock::now() + kGrace);
  attention_ |= kKilled;
  heavy_fence();
  wait_while([&] { return survey().is_any_inside; }, Clock::time_point::max());

  log_notices();
  write_out_output();
  threads_.for_each([&](const GuestThread& thread) { release_thread(window_, thread.facts); });
  window_.clear();
  {
    const std::lock_guard lock(files_mutex_);
    shown_files_.clear();
    loan_file_.reset();
  }
  broker_.reset();
  finish_dying(std::nullopt);
}

}  // namespace cheri_jni::binary::translated
