// Whether a call has its thread's arrays held for the sandbox, or let go for the JVM. See arrays_in_place.h.
#pragma once

#include <jni.h>

#include <cstdint>

#include "jvm/boundary/resources/arrays_in_place.h"

namespace cheri_jni::boundary {

class ArrayHold {
 public:
  ArrayHold(ArraysInPlace& arrays, InstanceResources& owner, std::uint32_t first_frame)
      : arrays_(arrays), owner_(owner), first_frame_(first_frame) {}

  void set_guest(Guest& guest) { guest_ = &guest; }
  [[nodiscard]] Guest& guest() const { return *guest_; }

  // At a call's start, when neither the thread nor the instance has an array on loan.
  void hold_nothing() {
    is_holding_ = true;
    has_looked_for_kept_ = false;
  }

  void hold(JNIEnv* env) {
    if (!is_holding_) {
      hold_again(env);
    }
  }

  // Even if they are held: it ends those that have been revoked, and takes those that earlier calls left on loan.
  [[gnu::noinline]] void hold_again(JNIEnv* env) {
    is_holding_ = true;
    if (owner_.has_kept_arrays() && (!has_looked_for_kept_ || times_left_seen_ != arrays_.times_left())) [[unlikely]] {
      has_looked_for_kept_ = true;
      times_left_seen_ = arrays_.times_left();
      arrays_.take_kept(owner_, owner_.quota.epoch(), first_frame_);
    }
    if (!arrays_.is_empty()) {
      arrays_.hold(env, *guest_, owner_, owner_.quota.epoch());
    }
  }

  void let_go(JNIEnv* env) noexcept {
    if (is_holding_ && !arrays_.is_empty()) {
      arrays_.let_go(env, *guest_);
    }
    is_holding_ = false;
  }

 private:
  ArraysInPlace& arrays_;
  InstanceResources& owner_;
  Guest* guest_ = nullptr;
  const std::uint32_t first_frame_;
  std::uint32_t times_left_seen_ = 0;
  bool is_holding_ = false;
  bool has_looked_for_kept_ = false;
};

}  // namespace cheri_jni::boundary
