// The one way to learn that threads have left something, at no cost to those threads but a few plain stores.
//
// A thread says in its own Presence where it is, and then checks that the place is still open. Whoever wants the place
// empty closes it, and then begins a GracePeriod, which pays for the fence between each side's two steps. So each
// thread either finds the place closed, or is awaited.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <vector>

#include "libcheri-jni/support/fence.h"

namespace cheri_jni {

// An address or another even number, but not zero.
using Place = std::uintptr_t;

// Where one thread is. Only that thread writes it. Assembly may do as `enter` and `leave` do.
struct Presence {
  // Added to the place. It tells two ways of being there apart, and what it means is up to the user.
  static constexpr Place kMark = 1;

  void enter(Place where) {
    serial.store(serial.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    update(where);
  }

  // Adds or removes the mark. The stay goes on.
  void update(Place where) {
    place.store(where, std::memory_order_release);
    light_fence();
  }

  void leave() { place.store(0, std::memory_order_release); }

  std::atomic<Place> place = 0;           // Zero between stays.
  std::atomic<std::uint64_t> serial = 0;  // Tells one stay from the next.
};

// One thread's time in one place, as another thread saw it. The Presence must outlive it: see ThreadRecords.
class Stay {
 public:
  explicit Stay(const Presence& presence)
      : presence_(&presence), place_(presence.place.load()), serial_(presence.serial.load()) {}

  [[nodiscard]] Place place() const { return place_ & ~Presence::kMark; }  // Zero if the thread was nowhere.
  [[nodiscard]] bool is_marked() const { return (place_ & Presence::kMark) != 0; }
  [[nodiscard]] std::uint64_t serial() const { return serial_; }

  [[nodiscard]] bool has_ended() const {
    return (presence_->place.load() & ~Presence::kMark) != place() || presence_->serial.load() != serial_;
  }

 private:
  const Presence* presence_;
  Place place_;  // Read before the serial, so that a race can make it name a later stay but never an earlier one.
  std::uint64_t serial_;
};

// Lasts until the stays that it was told to await have ended. Later stays do not prolong it.
class GracePeriod {
 public:
  GracePeriod() = default;  // One that is over.

  // After closing the place, and before looking for threads in it.
  [[nodiscard]] static GracePeriod begin() {
    heavy_fence();
    return {};
  }

  // Awaits the thread if it is in `place`, or else anywhere. Says whether it is.
  bool await(const Presence& presence, Place place = 0) {
    const Stay stay(presence);
    const bool is_there = stay.place() != 0 && (place == 0 || stay.place() == place);
    if (is_there) {
      stays_.push_back(stay);
    }
    return is_there;
  }

  // Whether a thread that was in `place` is among those awaited.
  [[nodiscard]] bool awaits(Place place) const {
    return std::ranges::any_of(stays_, [&](const Stay& stay) { return stay.place() == place; });
  }

  [[nodiscard]] bool is_over() {
    std::erase_if(stays_, [](const Stay& stay) { return stay.has_ended(); });
    return stays_.empty();
  }

 private:
  std::vector<Stay> stays_;
};

// A record for each thread. None is ever freed, only passed on to a later thread, so any thread may read the atomic
// fields of any record at any time. Takes no lock, and `for_each` is safe in a signal handler.
template <typename Record>
class ThreadRecords {
 public:
  // A new record is value-initialised. An old one is as its last thread left it.
  Record& take() {
    for (Node* node = first_; node != nullptr; node = node->next) {
      if (!node->is_taken && !node->is_taken.exchange(true)) {
        return *node;
      }
    }
    auto* node = new Node();
    node->next = first_;
    while (!first_.compare_exchange_weak(node->next, node)) {
    }
    return *node;
  }

  static void give_back(Record& record) { static_cast<Node&>(record).is_taken = false; }

  // Includes those that no thread has now.
  template <typename Action>
  void for_each(const Action& action) const {
    for (Node* node = first_; node != nullptr; node = node->next) {
      action(static_cast<Record&>(*node));
    }
  }

 private:
  struct Node : Record {
    std::atomic<bool> is_taken = true;
    Node* next = nullptr;
  };

  std::atomic<Node*> first_ = nullptr;
};

}  // namespace cheri_jni
