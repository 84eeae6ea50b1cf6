// Says so when classes outside a library's Java half use raw addresses, and could be getting them from that library.
#pragma once

#include <memory>

#include "jvm/agent/annotations/class_file.h"
#include "jvm/agent/half/membership.h"

namespace cheri_jni::agent {

// `own` is that of the class's jar, which is not known to declare native methods.
void note_unchecked_class(const std::shared_ptr<JavaHalf>& own, const ClassOutline& outline);

// `group` now has a sandbox.
void note_sandboxed_half(const std::shared_ptr<ClassGroup>& group);

}  // namespace cheri_jni::agent
