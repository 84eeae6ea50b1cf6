// What the rest of the agent tells the Java halves: that a class loads, that a library does, and that a method is
// bound.
#pragma once

#include <jni.h>

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "jvm/agent/half/membership.h"

namespace cheri_jni::agent {

using Halves = std::vector<std::shared_ptr<ClassGroup>>;

// `origin` has no name if the loader gave none.
// Gives the class file to define in its place, or nothing. One that needs checks and cannot have them gives bytes that
// the JVM refuses.
std::string add_checks(JNIEnv* env, const ClassOrigin& origin, std::string_view class_file) noexcept;

// The rest may run Java code, and throw SetupError or Fault.

// While the JDK is loading a library for `loader`. Its functions are named for `classes`. Any file could use the
// names of a profile's classes to get at their pool, so those count only if `may_claim_profile`.
Halves halves_of_library(JNIEnv* env, jobject loader, const std::set<std::string>& classes, bool may_claim_profile);

// Whether they have a half in common that uses raw addresses, and so need one sandbox.
bool share_addresses(const Halves& one, const Halves& other);

// Before any of the sandbox's code runs. It adopts a pool that they have.
void attach_halves(JNIEnv* env, jobject loader, Halves halves, SandboxBase& sandbox);

// A library may serve natives in any class, whose jar is then part of its half. Only once the policy has let it.
void attach_half_of(JNIEnv* env, jmethodID method, SandboxBase& sandbox);

// These three are about the nearest caller outside the JDK. The first two give its half's number, or jdk::kNoHalf.
int calling_half(JNIEnv* env);
int attach_calling_half(JNIEnv* env, SandboxBase& sandbox);
bool caller_looks_up_symbols(JNIEnv* env);

bool is_in_half_of(JNIEnv* env, jmethodID method, const SandboxBase& sandbox);
bool is_outside_jdk(JNIEnv* env, jclass type);

// As Delegate::has_unchecked_addresses.
bool uses_addresses_unchecked(JNIEnv* env, jclass type, const SandboxBase& sandbox);

// For a library that loads into the JVM.
void leave_halves_unconfined(JNIEnv* env);

}  // namespace cheri_jni::agent
