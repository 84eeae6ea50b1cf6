// A length and an index take the same paths through a program, so names have to tell them apart. See "Numbers" in
// docs/restart.md.
#pragma once

#include <string_view>

#include "jvm/agent/restart/loaded_classes.h"

namespace cheri_jni::agent {

bool names_identifier(std::string_view name);  // Such as "nextId".
bool names_measure(std::string_view name);     // Such as "maxLength", "status" or "getpid".
bool names_destroyer(std::string_view name);   // Such as "freeState".
bool names_reader(std::string_view name);      // Such as "getOption".
bool names_release(std::string_view name);     // Such as "remove", or any destroyer.
bool names_lookup(std::string_view name);      // Such as "intern", which may give an object's number again.

// It is passed nothing to make an object of, and is not named as "open" is.
bool has_nothing_to_keep(const ClassMember& method);

// Such as "addEntry", or any identifier.
bool names_maker(std::string_view name, std::string_view descriptor);

// A maker whose last parameter is an int[] or a long[] may leave its number there.
bool may_fill_array(std::string_view name, std::string_view descriptor);

// Such a method takes status codes.
bool explains_failure(const ClassMember& method);

// What follows an array, a buffer or a pointer is an offset or a length in it.
bool follows_data(const ClassMember& method, int parameter);

}  // namespace cheri_jni::agent
