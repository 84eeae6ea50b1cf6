#include "jvm/agent/seat.h"

#include <utility>

#include "jvm/agent/exceptions.h"
#include "jvm/agent/graveyard.h"
#include "jvm/agent/java_support.h"
#include "jvm/agent/normal_end.h"
#include "jvm/agent/reclaim.h"
#include "jvm/agent/sandbox.h"

namespace cheri_jni::agent {
namespace {

constexpr int kWholeStack = 4096;

}  // namespace

Cell& Seat::enter_slowly(JNIEnv* env, Visit& visit) {
  visit.leave();
  stop_if_exiting();
  return despite_shortage(env, [&]() -> Cell& { return enter_or_start(env, visit); });
}

Cell& Seat::enter_or_start(JNIEnv* env, Visit& visit) {
  std::unique_lock lock(mutex_);
  while (true) {
    visit.leave();
    await_starter(lock);
    if (starting_ == nullptr) {
      replace_if_closed();
      if (const std::shared_ptr<Cell> old = std::move(predecessor_)) {
        if (const std::unique_ptr<Fault> fault = old->take_unthrown_fault()) {
          throw Fault(*fault);
        }
      }
      if (cell_ == nullptr) {
        cell_ = sandbox_.create_cell(nullptr);
      }
    }
    // JNI_OnLoad may call Java code that calls this sandbox. As on plain JNI, that finds it half set up.
    Cell& cell = starting_ != nullptr ? *starting_ : *cell_;
    visit.guard(&cell);
    visit.enter(cell);
    if (starting_ != nullptr || ready_ == &cell || start(env, cell, lock)) {
      return cell;
    }
  }
}

// A starter's FindClass may be waiting for the very class that this thread is initialising. So after a while such a
// thread takes over, with a new cell. Patience doubles each time, so that a start that is only slow does finish.
void Seat::await_starter(std::unique_lock<std::mutex>& lock) {
  const auto may_proceed = [&] { return starting_ == nullptr || starter_ == std::this_thread::get_id(); };
  while (!may_proceed()) {
    const Cell* awaited = starting_;
    if (!started_.wait_for(lock, patience_, may_proceed) && starting_ == awaited &&
        innermost_initializer(kWholeStack) != nullptr) {
      std::exchange(starting_, nullptr)->close();
      patience_ *= 2;
    }
  }
}

bool Seat::start(JNIEnv* env, Cell& cell, std::unique_lock<std::mutex>& lock) {
  starting_ = &cell;
  starter_ = std::this_thread::get_id();
  const auto finish = [&] {
    lock.lock();
    if (starting_ != &cell) {
      return false;
    }
    starting_ = nullptr;
    started_.notify_all();
    return true;
  };
  lock.unlock();
  try {
    reap(env);  // A predecessor may hold what the new cell needs: a file lock, or a place under the limit.
    cell.start(env);
    if (initializers_ != nullptr) {
      initializers_->replay(env, cell);
    }
  } catch (...) {
    // One that could not be set up had no state to lose.
    const Fault fault = current_fault();
    fault.reason() == Reason::kUnavailable ? cell.close() : cell.fail(fault);
    finish();
    throw;
  }
  if (!finish()) {
    return false;
  }
  if (cell_.get() == &cell) {
    ready_.store(&cell, std::memory_order_release);
  }
  return true;
}

void Seat::replace_if_closed() {
  if (cell_ != nullptr && cell_->is_closed()) {
    ready_ = nullptr;
    std::erase_if(replaced_, [](const std::weak_ptr<Cell>& cell) { return cell.expired(); });
    replaced_.push_back(cell_);
    predecessor_ = cell_;
    bury(std::exchange(cell_, sandbox_.create_cell(cell_.get())));
  }
}

void Seat::renew() {
  const std::lock_guard lock(mutex_);
  try {
    replace_if_closed();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next call tries again, and reports the cause.
  }
}

void Seat::forget_fault() {
  const std::lock_guard lock(mutex_);
  predecessor_ = nullptr;
}

std::shared_ptr<Cell> Seat::vacate() {
  const std::lock_guard lock(mutex_);
  ready_ = nullptr;
  predecessor_ = nullptr;
  if (cell_ != nullptr) {
    bury(cell_);
  }
  return std::move(cell_);
}

std::shared_ptr<Cell> Seat::occupant() {
  const std::lock_guard lock(mutex_);
  return ready_ == cell_.get() || starting_ == cell_.get() ? cell_ : nullptr;
}

std::vector<std::shared_ptr<Cell>> Seat::occupants() {
  std::vector<std::shared_ptr<Cell>> cells{occupant()};
  const std::lock_guard lock(mutex_);
  for (const std::weak_ptr<Cell>& cell : replaced_) {
    cells.push_back(cell.lock());
  }
  std::erase(cells, nullptr);
  return cells;
}

}  // namespace cheri_jni::agent
