// C++ that needs its run-time library, and another of its own.
#include <stdexcept>
#include <string>

namespace shapes {

struct Circle {
  static void draw(volatile int* canvas) { *canvas = 1; }
};

const std::string constructed(21, 'x');

}  // namespace shapes

extern "C" {

unsigned long twice(unsigned long value);

unsigned long throw_and_catch() {
  try {
    throw std::runtime_error(shapes::constructed);
  } catch (const std::exception& error) {
    return twice(std::string(error.what()).size());
  }
}

void throw_uncaught() { throw std::runtime_error("uncaught"); }

void crash_in_method() { shapes::Circle::draw(nullptr); }
}
