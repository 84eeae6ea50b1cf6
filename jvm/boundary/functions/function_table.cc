#include "jvm/boundary/functions/function_table.h"

#include "jvm/jdk/jni_support.h"

namespace cheri_jni::boundary {

FunctionTable::FunctionTable() {
  add_array_functions(*this);
  add_buffer_functions(*this);
  add_class_functions(*this);
  add_exception_functions(*this);
  add_field_functions(*this);
  add_lookup_functions(*this);
  add_machine_functions(*this);
  add_method_functions(*this);
  add_reference_functions(*this);
  add_string_functions(*this);
  add_upcall_function(*this);
}

const FunctionTable function_table;

[[gnu::noinline]] void fail_for_unknown_operation(Word operation) {
  fail(Reason::kJniMisuse, "the sandbox asked for operation ", hexadecimal(operation), ", which is no JNI function");
}

}  // namespace cheri_jni::boundary
