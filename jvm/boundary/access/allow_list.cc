// A row names a class, and public members that it declares. A name covers every overload, unless parameters follow it.
// A method covers those that override it.
//
// To be listed, a member must not read or change anything but its receiver and its arguments. So these are left out:
//   - Integer.getInteger, Long.getLong and Boolean.getBoolean, which read system properties;
//   - Enum.valueOf, and all of Class that loads, initialises or reflects;
//   - Object.wait, notify and clone, and String.intern, which reach other threads' state;
//   - whatever calls a functional interface for its caller, such as forEach, sort and stream;
//   - whatever makes a collection of an Object[], which could hide a direct buffer that has been freed;
//   - Throwable.printStackTrace and getStackTrace, MappedByteBuffer.force, and every `now`.
#include "jvm/boundary/access/allow_list.h"

#include <algorithm>
#include <ranges>
#include <span>
#include <string_view>

#include "jvm/jdk/classes.h"

namespace cheri_jni::boundary {
namespace {

struct Row {
  std::string_view class_name;
  std::string_view members;
};

constexpr std::string_view kTypedBuffer =
    "allocate wrap get put slice duplicate asReadOnlyBuffer compact order array compareTo";

constexpr std::string_view kAtomic =
    "<init> get set getAndSet compareAndSet addAndGet getAndAdd incrementAndGet getAndIncrement decrementAndGet "
    "getAndDecrement";

constexpr Row kHarmless[] = {
    {"java.lang.Object", "<init> equals hashCode toString getClass"},
    {"java.lang.Class",
     "getName getSimpleName getTypeName getCanonicalName getPackageName getModifiers getComponentType getSuperclass "
     "isArray isEnum isInterface isPrimitive isInstance isAssignableFrom"},
    {"java.lang.System", "currentTimeMillis identityHashCode lineSeparator"},
    {"java.lang.Enum", "name ordinal"},
    {"java.lang.Comparable", "compareTo"},

    // What a reflected member says of itself. Nothing here finds one, or uses one.
    {"java.lang.reflect.Member", "getName getModifiers getDeclaringClass"},
    {"java.lang.reflect.Executable", "getParameterTypes getParameterCount isVarArgs"},
    {"java.lang.reflect.Method", "getReturnType"},
    {"java.lang.reflect.Field", "getType"},

    // Text.
    {"java.lang.CharSequence", "length charAt isEmpty subSequence"},
    {"java.lang.String",
     "<init> valueOf getBytes getChars toCharArray codePointAt concat substring indexOf lastIndexOf contains "
     "startsWith endsWith equalsIgnoreCase compareTo replace trim toLowerCase toUpperCase"},
    {"java.lang.StringBuilder", "<init> append insert reverse"},
    {"java.lang.StringBuffer", "<init> append insert reverse"},
    {"java.nio.charset.Charset", "forName defaultCharset name encode decode"},
    {"java.nio.charset.StandardCharsets", "US_ASCII ISO_8859_1 UTF_8 UTF_16 UTF_16BE UTF_16LE"},

    // Boxes and numbers.
    {"java.lang.Number", "byteValue shortValue intValue longValue floatValue doubleValue"},
    {"java.lang.Boolean", "<init> valueOf booleanValue parseBoolean toString TRUE FALSE TYPE"},
    {"java.lang.Character", "<init> valueOf charValue toString MIN_VALUE MAX_VALUE TYPE"},
    {"java.lang.Byte", "<init> valueOf parseByte toString MIN_VALUE MAX_VALUE TYPE"},
    {"java.lang.Short", "<init> valueOf parseShort toString MIN_VALUE MAX_VALUE TYPE"},
    {"java.lang.Integer", "<init> valueOf parseInt toString toHexString MIN_VALUE MAX_VALUE TYPE"},
    {"java.lang.Long", "<init> valueOf parseLong toString toHexString MIN_VALUE MAX_VALUE TYPE"},
    {"java.lang.Float", "<init> valueOf parseFloat toString MIN_VALUE MAX_VALUE TYPE"},
    {"java.lang.Double", "<init> valueOf parseDouble toString MIN_VALUE MAX_VALUE TYPE"},
    {"java.lang.Void", "TYPE"},
    {"java.math.BigInteger",
     "<init>(Ljava/lang/String;) <init>(Ljava/lang/String;I) <init>([B) <init>(I[B) valueOf toByteArray toString "
     "signum bitLength negate add subtract multiply divide shiftLeft shiftRight and or ZERO ONE TEN"},
    {"java.math.BigDecimal",
     "<init> valueOf precision scale signum unscaledValue toBigInteger toPlainString scaleByPowerOfTen movePointLeft "
     "movePointRight stripTrailingZeros negate add subtract multiply ZERO ONE TEN"},

    // Other values.
    {"java.util.UUID", "<init> fromString getMostSignificantBits getLeastSignificantBits"},
    {"java.util.Date", "<init>(J) getTime"},
    {"java.util.Calendar", "get set clear getTimeInMillis setTimeInMillis"},
    {"java.sql.Date", "<init>(J) valueOf"},
    {"java.sql.Time", "<init>(J) valueOf"},
    {"java.sql.Timestamp", "<init>(J) valueOf getNanos setNanos"},
    {"java.time.Instant", "ofEpochSecond ofEpochMilli getEpochSecond getNano toEpochMilli"},
    {"java.time.Duration", "ofSeconds ofMillis ofNanos getSeconds getNano toMillis toNanos"},
    {"java.time.LocalDate", "of ofEpochDay toEpochDay getYear getMonthValue getDayOfMonth"},
    {"java.time.LocalTime", "of ofNanoOfDay toNanoOfDay getHour getMinute getSecond getNano"},
    {"java.time.LocalDateTime", "of ofEpochSecond toLocalDate toLocalTime"},
    {"java.time.OffsetDateTime", "of getOffset toLocalDateTime toInstant toEpochSecond"},
    {"java.time.ZoneOffset", "ofTotalSeconds getTotalSeconds UTC"},
    {"java.util.Optional", "of ofNullable empty get isPresent isEmpty orElse"},
    {"java.util.OptionalInt", "of empty getAsInt isPresent isEmpty orElse"},
    {"java.util.OptionalLong", "of empty getAsLong isPresent isEmpty orElse"},
    {"java.util.OptionalDouble", "of empty getAsDouble isPresent isEmpty orElse"},
    {"java.util.BitSet", "<init> valueOf get set clear length toByteArray toLongArray"},

    // Addresses and files, as names. None of these asks a name server, or opens anything.
    {"java.net.InetAddress", "getByAddress getAddress getHostAddress"},
    {"java.net.Inet6Address", "getByAddress(Ljava/lang/String;[BI) getScopeId"},
    {"java.net.InetSocketAddress", "<init>(Ljava/net/InetAddress;I) createUnresolved getAddress getHostString getPort"},
    {"java.io.File", "getName getPath getAbsolutePath"},

    // The sandbox's every use of a descriptor's number is checked against the policy.
    {"java.io.FileDescriptor", "<init>() valid"},
    {"java.io.FileInputStream", "getFD"},
    {"java.io.FileOutputStream", "getFD"},
    {"java.io.RandomAccessFile", "getFD"},

    // Holders of one value.
    {"java.lang.ref.Reference", "get"},
    {"java.lang.ref.WeakReference", "<init>(Ljava/lang/Object;)"},
    {"java.util.concurrent.atomic.AtomicBoolean", kAtomic},
    {"java.util.concurrent.atomic.AtomicInteger", kAtomic},
    {"java.util.concurrent.atomic.AtomicLong", kAtomic},
    {"java.util.concurrent.atomic.AtomicReference", kAtomic},

    // Collections.
    {"java.lang.Iterable", "iterator"},
    {"java.util.Iterator", "hasNext next remove"},
    {"java.util.Enumeration", "hasMoreElements nextElement"},
    {"java.util.Collection",
     "size isEmpty contains containsAll add addAll remove removeAll clear toArray() toArray([Ljava/lang/Object;)"},
    {"java.util.List", "of copyOf get set add addAll remove indexOf subList"},
    {"java.util.Set", "of copyOf"},
    {"java.util.Queue", "offer poll peek"},
    {"java.util.Map",
     "of copyOf entry size isEmpty get getOrDefault containsKey containsValue put putAll putIfAbsent remove clear "
     "keySet values entrySet"},
    {"java.util.Map$Entry", "getKey getValue setValue"},
    {"java.util.AbstractMap$SimpleEntry", "<init>"},
    {"java.util.AbstractMap$SimpleImmutableEntry", "<init>"},
    {"java.util.ArrayList", "<init> ensureCapacity"},
    {"java.util.LinkedList", "<init>"},
    {"java.util.ArrayDeque", "<init>"},
    {"java.util.Vector", "<init> addElement elementAt"},
    {"java.util.HashSet", "<init>"},
    {"java.util.LinkedHashSet", "<init>"},
    {"java.util.TreeSet", "<init>()"},
    {"java.util.HashMap", "<init>"},
    {"java.util.LinkedHashMap", "<init>"},
    {"java.util.TreeMap", "<init>()"},
    {"java.util.Hashtable", "<init>"},
    {"java.util.Properties", "<init> getProperty setProperty"},
    {"java.util.concurrent.ConcurrentHashMap", "<init>"},

    {"java.util.Collections", "emptyList emptySet emptyMap unmodifiableList unmodifiableSet unmodifiableMap"},

    // Buffers.
    {"java.nio.Buffer",
     "capacity position limit remaining hasRemaining mark reset clear flip rewind isDirect isReadOnly hasArray array "
     "arrayOffset"},
    {"java.nio.ByteBuffer",
     "allocate allocateDirect wrap get put slice duplicate asReadOnlyBuffer compact order compareTo "
     "getChar getShort getInt getLong getFloat getDouble putChar putShort putInt putLong putFloat putDouble "
     "asCharBuffer asShortBuffer asIntBuffer asLongBuffer asFloatBuffer asDoubleBuffer"},
    {"java.nio.CharBuffer", kTypedBuffer},
    {"java.nio.ShortBuffer", kTypedBuffer},
    {"java.nio.IntBuffer", kTypedBuffer},
    {"java.nio.LongBuffer", kTypedBuffer},
    {"java.nio.FloatBuffer", kTypedBuffer},
    {"java.nio.DoubleBuffer", kTypedBuffer},
    {"java.nio.ByteOrder", "nativeOrder BIG_ENDIAN LITTLE_ENDIAN"},

    {"java.lang.Throwable", "getMessage getLocalizedMessage getCause initCause addSuppressed"},
};

// Of every public throwable under java and javax.
constexpr std::string_view kThrowableConstructors =
    "<init>() <init>(Ljava/lang/String;) <init>(Ljava/lang/Throwable;) <init>(Ljava/lang/String;Ljava/lang/Throwable;) "
    "<init>(Ljava/lang/String;Ljava/lang/String;) <init>(Ljava/lang/String;Ljava/lang/String;I) "
    "<init>(Ljava/lang/String;I) <init>(Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;) "
    "<init>(Ljava/lang/String;Ljava/lang/String;ILjava/lang/Throwable;)";

// The only members here that are not public. Each field holds what a public method gives, or a descriptor. Buffer's
// address and ByteBuffer's array are left out: the first is the JVM's, and the second may be a read-only buffer's.
constexpr Row kPrivateMembers[] = {
    {"java.lang.Boolean", "value"},
    {"java.lang.Character", "value"},
    {"java.lang.Byte", "value"},
    {"java.lang.Short", "value"},
    {"java.lang.Integer", "value"},
    {"java.lang.Long", "value"},
    {"java.lang.Float", "value"},
    {"java.lang.Double", "value"},
    {"java.lang.Enum", "name ordinal"},
    {"java.lang.AssertionError", "<init>(Ljava/lang/String;)"},  // What ThrowNew uses.
    {"java.nio.Buffer", "position limit capacity"},
    {"java.io.FileDescriptor", "fd"},
    {"java.io.FileInputStream", "fd"},
    {"java.io.FileOutputStream", "fd"},
    {"java.io.RandomAccessFile", "fd"},
    {jdk::kFileChannelClass, "fd"},
};

// What the JDK itself sets, less the command line and the class path.
constexpr std::string_view kHarmlessProperties =
    "java.version java.version.date java.vendor java.vendor.url java.vendor.version java.class.version "
    "java.runtime.name java.runtime.version java.specification.name java.specification.vendor "
    "java.specification.version java.vm.name java.vm.vendor java.vm.version java.vm.info java.vm.specification.name "
    "java.vm.specification.vendor java.vm.specification.version java.home java.io.tmpdir java.library.path "
    "java.awt.headless sun.boot.library.path os.name os.arch os.version sun.arch.data.model sun.cpu.endian "
    "file.separator path.separator line.separator file.encoding native.encoding sun.jnu.encoding stdin.encoding "
    "stdout.encoding stderr.encoding sun.stdout.encoding sun.stderr.encoding user.language user.country user.script "
    "user.variant user.timezone user.name user.home user.dir";

constexpr Row kOnHandedObjects[] = {
    {"java.lang.AutoCloseable", "close"},
    {"java.io.Flushable", "flush"},
    {"java.io.InputStream", "read readNBytes readAllBytes skip available mark markSupported reset"},
    {"java.io.OutputStream", "write"},
    {"java.io.Reader", "read ready skip"},
    {"java.io.Writer", "write"},
    {"java.io.PrintStream", "print println"},
    {"java.io.PrintWriter", "print println"},
    {"java.lang.Appendable", "append"},
    {"java.nio.channels.ReadableByteChannel", "read"},
    {"java.nio.channels.WritableByteChannel", "write"},

    {"java.lang.Runnable", "run"},
    {"java.util.concurrent.Callable", "call"},
    {"java.util.concurrent.CompletableFuture", "complete completeExceptionally"},
    {"java.util.concurrent.Future", "isDone isCancelled"},
    {"java.util.concurrent.CountDownLatch", "countDown"},
    {"java.util.Comparator", "compare"},
    {"java.util.function.*",
     "accept apply applyAsInt applyAsLong applyAsDouble get getAsBoolean getAsInt getAsLong "
     "getAsDouble test"},
};

bool has_word(std::string_view words, std::string_view wanted) {
  return std::ranges::any_of(std::views::split(words, ' '),
                             [&](const auto& word) { return std::ranges::equal(word, wanted); });
}

bool is_among(const Declaration& member, std::string_view members) {
  return has_word(members, member.name) || has_word(members, text(member.name, parameters_of(member.descriptor)));
}

bool is_in_rows(const Declaration& member, std::string_view name, std::span<const Row> rows) {
  for (const Row& row : rows) {
    const bool is_package = row.class_name.ends_with('*');
    if (is_package ? name.starts_with(row.class_name.substr(0, row.class_name.size() - 1)) : name == row.class_name) {
      return is_among(member, row.members);
    }
  }
  return false;
}

}  // namespace

Listing find_in_allow_list(const Declaration& member) {
  const JavaClass& type = *member.owner;
  const bool is_public_api =
      type.is(kPublic) && (type.name().starts_with("java.") || type.name().starts_with("javax."));
  return find_in_allow_list(member, type.name(), is_public_api && type.extends("java.lang.Throwable"));
}

Listing find_in_allow_list(const Declaration& member, std::string_view class_name, bool is_public_throwable) {
  if (!member.is(kPublic)) {
    const bool is_listed =
        (member.is_field() || member.is_constructor()) && is_in_rows(member, class_name, kPrivateMembers);
    return !is_listed ? Listing::kNotListed : member.is_field() ? Listing::kPrivateField : Listing::kHarmless;
  }
  if (member.is(kStatic) && member.descriptor.starts_with("([Ljava/lang/Object;")) {
    return Listing::kNotListed;
  }
  if (class_name == "java.lang.System" && member.name == "getProperty") {
    return Listing::kPropertyGetter;
  }
  if (is_in_rows(member, class_name, kHarmless) || (is_public_throwable && is_among(member, kThrowableConstructors))) {
    return Listing::kHarmless;
  }
  return member.is_virtual() && is_in_rows(member, class_name, kOnHandedObjects) ? Listing::kOnHandedObjects
                                                                                 : Listing::kNotListed;
}

bool is_buffer_index(const Declaration& field) {
  return field.owner->name() == "java.nio.Buffer" && has_word("position limit", field.name);
}

bool is_harmless_property(std::string_view key) { return has_word(kHarmlessProperties, key); }

}  // namespace cheri_jni::boundary
