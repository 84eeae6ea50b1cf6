# Which of newlib's sources the C library uses, as `newlib_sources`.

set(newlib_sources "")

# The named sources of `directory`, or with EXCEPT all but those that match a pattern.
function(use_newlib directory)
  cmake_parse_arguments(PARSE_ARGV 1 use "" "" "EXCEPT")
  if(use_EXCEPT)
    file(GLOB sources "${newlib}/${directory}/*.c")
    string(JOIN "|" pattern ${use_EXCEPT})
    list(FILTER sources EXCLUDE REGEX "/(${pattern})\\.c$")
  else()
    list(TRANSFORM use_UNPARSED_ARGUMENTS REPLACE ".+" "${newlib}/${directory}/\\0.c" OUTPUT_VARIABLE sources)
  endif()
  set(newlib_sources ${newlib_sources} ${sources} PARENT_SCOPE)
endfunction()

# Changes one passage of a source, for the variants of it that follow.
function(patch_newlib source before after)
  if(NOT DEFINED patched_${source})
    file(READ "${newlib}/libc/${source}.c" patched_${source})
  endif()
  string(FIND "${patched_${source}}" "${before}" position)
  if(position EQUAL -1)
    message(FATAL_ERROR "newlib's ${source}.c lacks: ${before}")
  endif()
  string(REPLACE "${before}" "${after}" text "${patched_${source}}")
  set(patched_${source} "${text}" PARENT_SCOPE)
endfunction()

# Compiles a source with macros defined first.
function(use_newlib_variant name source)
  list(TRANSFORM ARGN REPLACE ".+" "#define \\0\n" OUTPUT_VARIABLE macros)
  string(JOIN "" macros ${macros})
  set(text "#include <libc/${source}.c>\n")
  if(DEFINED patched_${source})
    set(text "#line 1 \"${source}.c\"\n${patched_${source}}")
  endif()
  file(CONFIGURE OUTPUT "${name}.c" CONTENT "#include <stdarg.h>\n@macros@@text@" @ONLY)
  get_filename_component(directory "${newlib}/libc/${source}" DIRECTORY)
  set_property(SOURCE "${CMAKE_CURRENT_BINARY_DIR}/${name}.c" PROPERTY COMPILE_OPTIONS "-iquote${directory}")
  set(newlib_sources ${newlib_sources} "${CMAKE_CURRENT_BINARY_DIR}/${name}.c" PARENT_SCOPE)
endfunction()

# Null pointers print as in glibc.
patch_newlib(stdio/vfprintf "_uquad = (uintptr_t) GET_ARG (N, ap, void_ptr_t);"
             "if ((_uquad = (uintptr_t) GET_ARG (N, ap, void_ptr_t)) == 0) { cp = \"(nil)\"; size = 5; sign = 0; break; }")
patch_newlib(stdio/vfwprintf "_uquad = (uintptr_t) GET_ARG (N, ap, void_ptr_t);"
             "if ((_uquad = (uintptr_t) GET_ARG (N, ap, void_ptr_t)) == 0) { cp = L\"(nil)\"; size = 5; sign = 0; break; }")
foreach(source stdio/vfprintf stdio/vfwprintf)
  patch_newlib(${source} "((unsigned) prec > 6U) ? 6 : prec" "(unsigned) prec >= 6U ? 6 : 0")
endforeach()
# scanf reads hexadecimal floats. `hex` is 1 in the digits after "0x", and 2 in the exponent.
patch_newlib(stdio/vfscanf "char nancount = 0;" "char nancount = 0, hex = 0;")
patch_newlib(stdio/vfscanf "/*\n\t       * This code mimicks the integer conversion" [[
  if (!hex && (c | 32) == 'x' && zeroes == 1 && (flags & NDIGITS) && (flags & DPTOK)) {
    hex = 1, zeroes = 0, *p++ = '0', width -= width_left != 0, flags &= ~(NDIGITS | EXPOK);
    goto fok;
  }
  if (hex == 1 && (isxdigit (c) || (c | 32) == 'p' || (c == *decpt && (flags & DPTOK)))) {
    hex += (c | 32) == 'p', flags &= c == *decpt ? ~DPTOK : ~0;
    goto fok;
  }
  if (hex == 2 && (isdigit (c) || ((c == '+' || c == '-') && (p[-1] | 32) == 'p'))) goto fok;
  if (hex) break;
  /*]])
# A decimal number that becomes subnormal has lost digits.
patch_newlib(stdlib/strtod "retfree:" "retfree: if (dval(rv) != 0 && dval(rv) < DBL_MIN) ptr->_errno = ERANGE;")
# No byte of a longer UTF-8 character is "%", so a format needs no decoding.
patch_newlib(stdio/vfprintf "#ifdef _MB_CAPABLE\n\t        while ((n = __MBTOWC" "#if 0\n")
patch_newlib(stdio/vfprintf "#ifdef _MB_CAPABLE\n\t\tif (n <= 0)" "#if 0\n")
# These need only how numbers are written, and not all that localeconv gathers.
foreach(source stdio/vfprintf stdio/vfwprintf)
  patch_newlib(${source} "_localeconv_r (data)" "(&_C_numeric_locale)")
endforeach()
patch_newlib(stdio/vfwprintf "#include \"local.h\"" "#include \"../stdlib/local.h\"\n#include \"local.h\"")
patch_newlib(stdio/vfwprintf "_localeconv_r(data)" "(&_C_numeric_locale)")
patch_newlib(stdio/vfwscanf "#include \"local.h\"" "#include \"../stdlib/local.h\"\n#include \"local.h\"")
foreach(source stdio/vfscanf stdio/vfwscanf)
  patch_newlib(${source} "_localeconv_r (rptr)" "(&_C_numeric_locale)")
endforeach()

use_newlib(libc/stdio EXCEPT "nano-[a-z_]*" "[a-z]*iprintf" "[a-z]*iscanf" asnprintf "[a-z]*(wc|ws|wchar)_u"
           "vfw?(printf|scanf)" fcloseall findfp funopen getline gets getw mktemp putw remove rename tmpfile tmpnam)
# For positional arguments newlib passes the address of a va_list parameter, which on x86-64 is a pointer already.
set(pointer_list "va_list __typeof__(&**(__builtin_va_list*)0)" _VA_LIST_DEFINED)
foreach(name printf scanf wprintf wscanf)
  set(macros ${pointer_list})
  if(NOT name STREQUAL scanf)
    list(APPEND macros _MB_CAPABLE _GLIBC_EXTENSION)  # Without them, %ls is taken for %s, and there is no %m.
  endif()
  use_newlib_variant(stream_${name} stdio/vf${name} ${macros})
  use_newlib_variant(string_${name} stdio/vf${name} ${macros} STRING_ONLY)
endforeach()
# newlib keeps the helpers that all variants share in the integer-only ones.
use_newlib_variant(printf_helpers stdio/vfprintf INTEGER_ONLY)
use_newlib_variant(string_printf_helpers stdio/vfprintf INTEGER_ONLY STRING_ONLY)
use_newlib_variant(string_scanf_helpers stdio/vfscanf INTEGER_ONLY STRING_ONLY)

use_newlib(libc/stdlib abs atof atoi atol atoll btowc div gdtoa-gethex gdtoa-hexnan getopt getsubopt
           imaxabs imaxdiv labs ldiv llabs lldiv mbsinit mbsrtowcs mprec reallocf strtodg strtoimax
           strtol strtoll strtorx strtoul strtoull strtoumax wcsrtombs wcstod wcstoimax wcstol wcstold wcstoll wcstoul
           wcstoull wcstoumax wctob)
foreach(name mblen mbrlen mbrtowc mbsnrtowcs mbtowc wcrtomb wcsnrtombs wctomb)
  use_newlib_variant(${name} stdlib/${name} _MB_CAPABLE)
endforeach()
use_newlib_variant(strtod stdlib/strtod)
# Its one line of assembly reads the rounding mode into x. In a sandbox that is always 0, to nearest.
use_newlib_variant(strtold stdlib/strtold "__asm(...) x = 0")
use_newlib(libc/string EXCEPT "[a-z]*_l" "fls[l]*" bcmp "mem(ccpy|chr|cmp|cpy|move|pcpy|rchr|set)" rawmemchr "stpn?cpy"
           "strn?(cat|cmp|cpy|len)" "strr?chr" strchrnul strlwr strupr "(xpg_)?strerror(_r)?" u_strerr strsignal
           strtok "(str|wcs)(coll|xfrm)" "wcs?width")
use_newlib(libc/string strncasecmp_l)
use_newlib(libc/time asctime asctime_r difftime gmtime)
use_newlib(libc/search bsearch hcreate hcreate_r hash_func tdelete tdestroy tfind tsearch twalk)
use_newlib(libc/posix fnmatch regcomp regerror regexec regfree)
use_newlib(libc/unix basename dirname)
use_newlib(libc/misc ffs)
use_newlib(libc/reent impure signgam)

# The older exp, log and pow compile to nothing, and the long double functions assume that it is double.
use_newlib(libm/math EXCEPT "[ew]f?_(exp|exp2|log|log2|pow)" "ef?_sqrt" "wf?_(drem|scalb)" "ef?_scalb" el_hypot
           "sf?_signif" "sf_(sin|cos)" wf_sincos)
use_newlib(libm/common EXCEPT "[a-z0-9]*l" "sf?_fma" "nexttowardf?" isgreater sl_finite)
use_newlib(libm/complex EXCEPT "[a-z0-9_]*[^a]l" creall)

# streams.c wraps these.
set_property(SOURCE "${newlib}/libc/stdio/makebuf.c" PROPERTY COMPILE_DEFINITIONS _malloc_r=__cheri_jni_allocate_buffer)
set_property(SOURCE "${newlib}/libc/stdio/setvbuf.c" PROPERTY COMPILE_DEFINITIONS __swhatbuf_r=__cheri_jni_choose_buffer)
# pattern.c wraps these.
set_property(SOURCE "${newlib}/libc/posix/regcomp.c" PROPERTY COMPILE_DEFINITIONS regcomp=__newlib_regcomp)
set_property(SOURCE "${newlib}/libc/posix/regexec.c" PROPERTY COMPILE_DEFINITIONS regexec=__newlib_regexec)
set_property(SOURCE "${newlib}/libc/posix/fnmatch.c" PROPERTY COMPILE_DEFINITIONS _GNU_SOURCE fnmatch=__newlib_fnmatch)
set_property(SOURCE "${newlib}/libc/string/strcasecmp.c" "${newlib}/libc/string/strncasecmp.c"
             PROPERTY COMPILE_OPTIONS -funsigned-char)
# Names that are not reserved, so that a program's own functions would replace them.
set_property(SOURCE "${newlib}/libc/stdlib/strtodg.c" PROPERTY COMPILE_DEFINITIONS
             increment=__increment decrement=__decrement set_ones=__set_ones)
