// What the runtime does for each of the JVM's messages.
#pragma once

#include "sandbox-classes/process-guest/channels.h"

request_handler serve_request;
