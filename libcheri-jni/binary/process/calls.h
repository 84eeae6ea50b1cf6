// The requests that enter an instance, each from its sending to its answer, with the host calls in between.
#pragma once

#include <string_view>

#include "libcheri-jni/binary/process/session.h"

namespace cheri_jni::binary::process {

class ProcessGuest;

// For requests that run no library code, from inside a call or outside any. Unlike the rest, a Fault from `action` does
// not end the session.
void visit_guest(Session& session, const std::function<void(ProcessGuest&)>& action);

// All of these may be nested, throw Fault, and end the session when they do, unless the fault says otherwise.

void load_library(Session& session, const std::string& path, Host& host);

void finish_library(Session& session, Host& host);

// Gives 0 if there is no such symbol.
Word find_symbol(Session& session, std::string_view name);

abi::Result call_function(Session& session, Word function, const abi::Arguments& arguments, Host& host);

// Serves a thread that the library started, on this new one, until either ends. Does not throw.
void serve_library_thread(Session& session, Channel& channel);

}  // namespace cheri_jni::binary::process
