#include "jvm/jdk/closing.h"

#include <unistd.h>

#include "libcheri-jni/binary/elf/imports.h"

namespace cheri_jni::jdk {
namespace {

bool (*close_listener)(int number) = nullptr;

int report_and_close(int number) { return close_listener == nullptr || close_listener(number) ? close(number) : 0; }

}  // namespace

void report_closes_to(bool (*before_close)(int number)) { close_listener = before_close; }

void watch_closes_in(std::string_view path, void* handle) {
  if (handle != nullptr &&
      (path.ends_with("/libjava.so") || path.ends_with("/libnio.so") || path.ends_with("/libnet.so"))) {
    elf::redirect_import(handle, "close", reinterpret_cast<void*>(report_and_close));
  }
}

}  // namespace cheri_jni::jdk
