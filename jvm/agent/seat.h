// The place of a sandbox that keeps its state between calls: a class's Global one, or an object's.
#pragma once

#include <jni.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "jvm/agent/calls.h"
#include "jvm/agent/cell.h"
#include "jvm/agent/initializers.h"

namespace cheri_jni::agent {

// A reset puts a new cell in the seat, so no call ever waits for a thread that is stuck in the old one.
class Seat {
 public:
  // `initializers`, if any, are replayed in each new cell.
  Seat(Sandbox& sandbox, Initializers* initializers) : sandbox_(sandbox), initializers_(initializers) {}

  // Enters the seat's cell, starting one if need be. Throws Fault or SetupError.
  Cell& enter(JNIEnv* env, Visit& visit) {
    Cell* cell = ready_.load(std::memory_order_acquire);
    visit.guard(cell);
    if (cell != nullptr && cell == ready_.load(std::memory_order_acquire)) [[likely]] {
      visit.enter(*cell);
      if (!cell->is_closed()) [[likely]] {  // After entering, so that whoever closes it either sees us or is seen.
        return *cell;
      }
    }
    return enter_slowly(env, visit);
  }

  // If the cell is closed, buries it and seats its successor, which starts at the next call.
  void renew();

  // Java has asked for a fresh instance, so the next call need not say that the old one failed.
  void forget_fault();

  // Buries the cell, with no successor. Gives it, or null.
  std::shared_ptr<Cell> vacate();

  // The cell, if it has started or is starting.
  std::shared_ptr<Cell> occupant();

  // That, and the cells that it replaced and that calls may still be in.
  std::vector<std::shared_ptr<Cell>> occupants();

  [[nodiscard]] Sandbox& sandbox() const { return sandbox_; }

 private:
  Cell& enter_slowly(JNIEnv* env, Visit& visit);
  Cell& enter_or_start(JNIEnv* env, Visit& visit);
  void await_starter(std::unique_lock<std::mutex>& lock);
  bool start(JNIEnv* env, Cell& cell, std::unique_lock<std::mutex>& lock);  // False if another thread took over.
  void replace_if_closed();

  Sandbox& sandbox_;
  Initializers* initializers_;
  std::atomic<Cell*> ready_ = nullptr;  // `cell_`, once it has started.

  std::mutex mutex_;
  std::condition_variable started_;
  std::shared_ptr<Cell> cell_;
  std::shared_ptr<Cell> predecessor_;  // Until a call has looked for its unthrown fault.
  std::vector<std::weak_ptr<Cell>> replaced_;
  Cell* starting_ = nullptr;  // Guarded by its starter.
  std::thread::id starter_;
  std::chrono::seconds patience_{1};
};

}  // namespace cheri_jni::agent
