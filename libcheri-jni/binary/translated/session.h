// A started translated instance: its window, its threads and its descriptors, and how they end.
#pragma once

#include <chrono>
#include <condition_variable>

#include "libcheri-jni/binary/environment/environment.h"
#include "libcheri-jni/binary/libraries/library_set.h"
#include "libcheri-jni/binary/session/binary_session.h"
#include "libcheri-jni/binary/session/shown_files.h"
#include "libcheri-jni/binary/translated/memory_calls.h"
#include "libcheri-jni/binary/translated/own_entries.h"
#include "libcheri-jni/binary/translated/program.h"
#include "libcheri-jni/system/broker.h"

namespace cheri_jni::binary::translated {

// What the instances of one class share.
struct Factory {
  Factory(std::shared_ptr<const LibraryFile> first_library, const std::string& runtime_path,
          Authority& given_authority);

  Authority& authority;
  LibrarySet libraries;
  const std::string runtime;  // The guest's program.
  const Descriptor runtime_file;
  Environment environment;
  const ThreadBudget thread_budget;
  std::atomic<std::uint64_t> instances_made = 0;
};

// The watcher measures its memory, wakes its threads when they must look up, and sees it to its death. It is dead once
// no thread runs its code or is in one of its system calls, and none ever will be.
class Session final : public BinarySession, public RuntimeFiles {
 public:
  // Throws SetupError.
  Session(const SessionSetup& setup, Owner& owner, std::shared_ptr<Factory> factory);

  // These are in calls.cc.
  abi::Result call_function(Word function, const abi::Arguments& arguments, Host& host) override;
  GuestInteger<Word> run_request(cheri_jni_message request, std::string& text, Host* host) override;
  void visit_guest(const std::function<void(BinaryGuest&)>& action) override;

  void widen() override { window_.machine().widen(); }
  void reach_pool(Word size) override;
  [[nodiscard]] Usage usage() const override {
    return {.memory = measure(0), .processor_nanoseconds = threads_.processor_nanoseconds()};
  }
  [[nodiscard]] bool has_calls() override;

  // A thread sets its state to kRunning, and then reads this after a light fence.
  enum Attention : std::uint32_t {
    kDormant = 1,  // The watcher sleeps until it is roused.
    kEnded = 2,    // Guest code runs only to leave a trace,
    kKilled = 4,   // and now not even for that.
  };
  [[nodiscard]] std::uint32_t attention() const { return attention_.load(std::memory_order_acquire); }
  [[nodiscard]] const std::atomic<std::uint32_t>& attention_word() const { return attention_; }
  void rouse_watcher();

  // The guest has begun to report its own death. It gets a moment for that.
  void expect_death();

  // The text of an instruction that the translator has refused, in case the guest dies of that.
  void note_refusal(const std::string& instruction);
  [[nodiscard]] Fault explain_exit(int status);

  // Throws Fault the second time.
  void install(const cheri_jni_entries& entries);
  [[nodiscard]] const cheri_jni_entries* entries() const { return installed_.load(std::memory_order_acquire); }

  // Null once it is dead.
  [[nodiscard]] Broker* broker() const { return broker_.get(); }
  [[nodiscard]] std::shared_ptr<Broker> keep_broker() const { return broker_; }

  std::shared_ptr<const int> runtime_file(GuestInteger<int> number) override;
  void close_runtime_file(GuestInteger<int> number) override;
  std::int64_t ask_about_file(const cheri_jni_file_request& request, const std::shared_ptr<const int>& file);

  [[nodiscard]] Window& window() { return window_; }
  [[nodiscard]] GuestThreads& threads() { return threads_; }
  [[nodiscard]] const Factory& factory() const { return *factory_; }
  [[nodiscard]] std::uint64_t identity() const { return identity_; }  // Unlike its address, never used again.

  // The guest's first thread, which starts its runtime and then only starts other threads. It has no thread of the
  // host's to itself: whoever holds the mutex runs it.
  struct FirstThread {
    std::mutex mutex;
    bool has_run = false;
    ThreadFacts facts;
    translator::ThreadStart start;
  };
  FirstThread first_thread;
  std::atomic<unsigned> ending_threads = 0;  // As CHERI_JNI_ENDING_THREADS.

 private:
  using Clock = std::chrono::steady_clock;

  bool stop(bool wants_traces) override;
  void watch() override;
  void watch_while_alive();
  struct Survey {
    bool is_any_running = false;
    bool is_any_inside = false;
    bool is_any_to_wake = false;
    bool is_any_silent = false;
    bool is_any_yet_to_trace = false;
  };
  Survey survey();
  static void wait_while(const std::function<bool()>& condition, Clock::time_point deadline);
  void write_out_output();
  [[nodiscard]] std::uint64_t measure(std::uint64_t enough) const;

  const std::uint64_t identity_;
  const std::shared_ptr<Factory> factory_;
  const Descriptor memory_;
  mutable std::atomic<std::uint64_t> least_in_all_files_ = UINT64_MAX;  // In KiB. Only under gVisor.
  mutable Window window_;
  mutable GuestThreads threads_;
  TemporaryDirectory temporary_directory_;
  std::optional<TranslatedBaseline> baseline_;
  std::shared_ptr<Broker> broker_;
  cheri_jni_entries entries_{};
  std::atomic<const cheri_jni_entries*> installed_ = nullptr;
  std::atomic<std::uint32_t> attention_ = 0;

  std::mutex files_mutex_;
  ShownFiles shown_files_;
  std::shared_ptr<const int> loan_file_;
  Word pool_reached_ = 0;

  std::mutex mutex_;
  std::condition_variable roused_;
  bool is_roused_ = false;
  std::optional<Clock::time_point> death_deadline_;
  std::string refused_;
};

}  // namespace cheri_jni::binary::translated
