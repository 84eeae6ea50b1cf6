// Runs a workload that went through wasm2c, as RLBox does: bounds by guard pages, and the input copied in.
#include <stdint.h>
#include <string.h>

#include "bench/native/workload.h"

// What wasm2c generates for a module named "module". Its instance is opaque here, and smaller than this.
typedef struct {
  _Alignas(16) unsigned char bytes[4096];
} module_instance;
typedef struct {
  unsigned char* data;
} module_memory;
void wasm_rt_init(void);
void Z_module_init_module(void);
void Z_module_instantiate(module_instance*);
void Z_moduleZ__initialize(module_instance*);
module_memory* Z_moduleZ_memory(module_instance*);
uint32_t Z_moduleZ_malloc(module_instance*, uint32_t);
void Z_moduleZ_free(module_instance*, uint32_t);
uint64_t Z_moduleZ_workload(module_instance*, uint32_t, uint32_t);

static module_instance instance;

__attribute__((constructor)) static void instantiate(void) {
  wasm_rt_init();
  Z_module_init_module();
  Z_module_instantiate(&instance);
  Z_moduleZ__initialize(&instance);
}

uint64_t workload(const unsigned char* input, uint32_t length) {
  const uint32_t copy = Z_moduleZ_malloc(&instance, length);
  memcpy(Z_moduleZ_memory(&instance)->data + copy, input, length);
  const uint64_t result = Z_moduleZ_workload(&instance, copy, length);
  Z_moduleZ_free(&instance, copy);
  return result;
}
