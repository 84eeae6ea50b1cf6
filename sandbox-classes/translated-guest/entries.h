// The guest's side of the calls that cross to and from the host. It also supplies what the shared runtime asks of an
// engine.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// As in struct cheri_jni_entries.
uint64_t serve_host(uint64_t message, uint64_t channel);
uint64_t start_thread_for_host(void);
uint64_t call_without_host(uint64_t operation, uint64_t first, uint64_t second, uint64_t third, uint64_t fourth,
                           uint64_t fifth);

// Sets `own_channel`, if a channel can be had, and says whether it can.
bool find_own_channel(void);

// Once the shared file is mapped. They are opened again as threads need them.
void close_spare_channels(void);
