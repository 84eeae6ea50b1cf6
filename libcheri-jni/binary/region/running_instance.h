// What a region and its loans need from the engine that runs a binary sandbox.
#pragma once

#include <functional>

#include "libcheri-jni/binary/region/range_map.h"
#include "libcheri-jni/fault.h"
#include "libcheri-jni/guest.h"

namespace cheri_jni::binary {

// Any thread may use it, in a call or not. All but the last three ask the guest, and throw Fault. None runs library
// code.
class RunningInstance {
 public:
  virtual ~RunningInstance() = default;

  // A Fault that `action` throws for a bad address does not end the instance.
  virtual void with_guest(const std::function<void(Guest&)>& action) = 0;

  // Has the guest copy its constants into the region's file. Gives the part of the heap, from its start, in which Java
  // then sees all that the guest does.
  virtual Range expose_heap() = 0;

  // Has the guest make lent pages inaccessible. Unless forced, it refuses while a system call is using them.
  virtual bool deactivate(Range pages, bool is_forced) = 0;

  // Ends the instance, and reports it if no call is there to throw it.
  virtual void fail(const Fault& cause) = 0;

  // The guest may from now on be given addresses in the high parts of the pool and the loans.
  virtual void widen() {}

  // And in this many bytes of the pool's low part.
  virtual void reach_pool(Word /*size*/) {}
};

}  // namespace cheri_jni::binary
