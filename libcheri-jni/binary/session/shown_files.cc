#include "libcheri-jni/binary/session/shown_files.h"

namespace cheri_jni::binary {

// The view checks every range.
int ShownFiles::answer(const cheri_jni_file_request& request, const std::shared_ptr<const int>& file) {
  const Range pages{request.address, request.address + request.size};
  switch (request.kind) {
    case CHERI_JNI_SHOW_FILE:
      return show(pages, file, request.source, request.writes_to_file != 0);
    case CHERI_JNI_SHOW_AGAIN:
      return show_again(pages, {request.source, request.source + request.source_size}, request.writes_to_file != 0);
    case CHERI_JNI_RESTORE: {
      const int error = region_.java_view().restore(pages);
      if (error == 0) {
        shown_.erase(pages);
      }
      return error;
    }
    case CHERI_JNI_EXPOSURE_CHANGED:
      region_.lasting()->forget_exposure(region_.heap());
      return 0;
    default:
      return EINVAL;
  }
}

int ShownFiles::show(Range pages, const std::shared_ptr<const int>& file, Word offset, bool writes_to_file) {
  const int error = region_.java_view().show_file(pages, *file, offset, writes_to_file);
  if (error == 0) {
    shown_.assign(pages, {file, offset - pages.begin});
  }
  return error;
}

// The last of the source's files takes up any growth.
int ShownFiles::show_again(Range pages, Range source, bool writes_to_file) {
  const auto found = shown_.overlapping(source);
  int error = found.empty() ? EINVAL : 0;
  for (const auto& [range, shown] : std::vector(found.begin(), found.end())) {
    const Range part = range.within(source);
    const Word begin = pages.begin + (part.begin - source.begin);
    const Word end = part.end == source.end ? pages.end : begin + part.size();
    error = error != 0 ? error : show({begin, end}, shown.file, part.begin + shown.displacement, writes_to_file);
  }
  return error;
}

}  // namespace cheri_jni::binary
