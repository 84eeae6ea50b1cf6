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

# Compiles a source with macros defined first.
function(use_newlib_variant name source)
  list(TRANSFORM ARGN REPLACE ".+" "#define \\0\n" OUTPUT_VARIABLE macros)
  string(JOIN "" macros ${macros})
  file(CONFIGURE OUTPUT "${name}.c" CONTENT "#include <stdarg.h>\n${macros}#include <libc/${source}.c>\n")
  set(newlib_sources ${newlib_sources} "${CMAKE_CURRENT_BINARY_DIR}/${name}.c" PARENT_SCOPE)
endfunction()

use_newlib(libc/stdio EXCEPT "nano-[a-z_]*" "[a-z]*iprintf" "[a-z]*iscanf" asnprintf "[a-z]*(wc|ws|wchar)_u"
           "vfw?(printf|scanf)" fcloseall findfp funopen getline gets getw mktemp putw remove rename tmpfile tmpnam)
# For positional arguments newlib passes the address of a va_list parameter, which on x86-64 is a pointer already.
set(pointer_list "va_list __typeof__(&**(__builtin_va_list*)0)" _VA_LIST_DEFINED)
foreach(name printf scanf wprintf wscanf)
  set(macros ${pointer_list})
  if(name MATCHES printf)
    list(APPEND macros _MB_CAPABLE)  # Without it, %ls is taken for %s.
  endif()
  use_newlib_variant(stream_${name} stdio/vf${name} ${macros})
  use_newlib_variant(string_${name} stdio/vf${name} ${macros} STRING_ONLY)
endforeach()
# newlib keeps the helpers that all variants share in the integer-only ones.
use_newlib_variant(printf_helpers stdio/vfprintf INTEGER_ONLY)
use_newlib_variant(string_printf_helpers stdio/vfprintf INTEGER_ONLY STRING_ONLY)
use_newlib_variant(string_scanf_helpers stdio/vfscanf INTEGER_ONLY STRING_ONLY)

use_newlib(libc/stdlib abs atof atoi atol atoll btowc div drand48 envlock erand48 gdtoa-gethex gdtoa-hexnan getenv
           getenv_r getopt getsubopt imaxabs imaxdiv jrand48 labs lcong48 ldiv llabs lldiv lrand48 mblen mbrlen mbrtowc
           mbsinit mbsnrtowcs mbsrtowcs mbstowcs mbtowc mbtowc_r mprec mrand48 nrand48 putenv putenv_r rand48
           rand_r reallocf seed48 setenv setenv_r srand48 strtod strtodg strtoimax strtol strtoll strtorx strtoul
           strtoull strtoumax wcrtomb wcsnrtombs wcsrtombs wcstod wcstoimax wcstol wcstold wcstoll wcstombs wcstoul
           wcstoull wcstoumax wctob wctomb wctomb_r)
# Its one line of assembly reads the rounding mode into x. In a sandbox that is always 0, to nearest.
use_newlib_variant(strtold stdlib/strtold "__asm(...) x = 0")
use_newlib(libc/string EXCEPT "[a-z]*_l" "fls[l]*" bcmp "mem(ccpy|chr|cmp|cpy|move|pcpy|rchr|set)" rawmemchr "stpn?cpy"
           "strn?(cat|cmp|cpy|len)" "strr?chr" strchrnul strlwr strupr)
use_newlib(libc/string strncasecmp_l)
use_newlib(libc/ctype EXCEPT "(is|to)[^w][a-z_]*" "(iswx?digit|i?s?wctype|wctrans|towlower|towupper|towctrans)_l" categories ctype_ jp2uc towctrans wctrans)
use_newlib(libc/time EXCEPT clock time)
use_newlib(libc/locale lmessages lmonetary lnumeric locale localeconv nl_langinfo timelocal)
use_newlib(libc/search bsearch hcreate hcreate_r hash_func qsort qsort_r tdelete tdestroy tfind tsearch twalk)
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
# calendar.c wraps these.
set_property(SOURCE "${newlib}/libc/time/gmtime_r.c" PROPERTY COMPILE_DEFINITIONS gmtime_r=__newlib_gmtime_r)
set_property(SOURCE "${newlib}/libc/time/lcltime_r.c" PROPERTY COMPILE_DEFINITIONS localtime_r=__newlib_localtime_r)
set_property(SOURCE "${newlib}/libc/time/mktime.c" PROPERTY COMPILE_DEFINITIONS mktime=__newlib_mktime)
set_property(SOURCE "${newlib}/libc/posix/fnmatch.c" PROPERTY COMPILE_DEFINITIONS _GNU_SOURCE)
set_property(SOURCE "${newlib}/libc/string/strcasecmp.c" "${newlib}/libc/string/strncasecmp.c"
             PROPERTY COMPILE_OPTIONS -funsigned-char)
# Names that are not reserved, so that a program's own functions would replace them.
set_property(SOURCE "${newlib}/libc/stdlib/strtodg.c" PROPERTY COMPILE_DEFINITIONS
             increment=__increment decrement=__decrement set_ones=__set_ones)
# The locale points to a table of character classes that nothing reads.
set_property(SOURCE "${newlib}/libc/locale/locale.c" PROPERTY COMPILE_DEFINITIONS COMPACT_CTYPE _ctype_=NULL)
