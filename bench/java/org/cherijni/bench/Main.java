package org.cherijni.bench;

import static org.cherijni.bench.Variant.ASAN;
import static org.cherijni.bench.Variant.CAPABILITY;
import static org.cherijni.bench.Variant.COPY;
import static org.cherijni.bench.Variant.PLAIN;
import static org.cherijni.bench.Variant.PROCESS;
import static org.cherijni.bench.Variant.TRANSLATED;
import static org.cherijni.bench.Variant.WASM2C;
import static org.cherijni.bench.Variant.XCHECK;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.BinaryOperator;
import java.util.function.Function;
import java.util.regex.Pattern;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.results.RunResult;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.RunnerException;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;
import org.openjdk.jmh.runner.options.VerboseMode;
import org.openjdk.jmh.util.ListStatistics;
import org.openjdk.jmh.util.Statistics;

/** Runs every case in each of its variants, one right after another, and prints a line for each. */
public final class Main {
  private static final int MILLISECONDS = Integer.getInteger("bench.milliseconds", 100);
  private static final int ROUNDS = Integer.getInteger("bench.rounds", 3);
  private static final int STARTS = Integer.getInteger("bench.starts", 21);

  private static final List<Variant> JNI = List.of(PLAIN, XCHECK, CAPABILITY, TRANSLATED, PROCESS);
  private static final List<Variant> PAPER = List.of(PLAIN, COPY, XCHECK, CAPABILITY, TRANSLATED, PROCESS);
  private static final List<Variant> ALL_KINDS = List.of(PLAIN, CAPABILITY, TRANSLATED, PROCESS);
  private static final List<Variant> BINARY = List.of(PLAIN, TRANSLATED, PROCESS);

  private record Case(String benchmark, String size, int threads, boolean oneCore, List<Variant> variants) {
    String name() {
      return benchmark + " " + size + (threads > 1 ? " threads=" + threads : "") + (oneCore ? " one-core" : "");
    }
  }

  private static final List<Case> CASES = new ArrayList<>();

  static {
    for (String call : List.of("empty", "emptyInMethodScope", "threeReferences", "oneJniCall", "systemCall")) {
      add("Calls." + call, JNI, 1);
    }
    add("Downcalls.empty", ALL_KINDS, 1);
    add("Calls.getAndRelease", JNI, 1, 262_144, 2_621_440);
    add("Matrices.multiply", PAPER, 2, 4, 8, 16, 32, 50);
    for (String direction : List.of("compress", "expandInMethodScope")) {
      add("Gzip." + direction, PAPER, 32, 1024, 8192, 65_536, 655_360);
    }
    add("Gzip.expandInGlobalScope", List.of(PLAIN, CAPABILITY), 65_536);
    add("Compute.run", List.of(PLAIN, CAPABILITY, TRANSLATED, PROCESS, WASM2C, ASAN), "zlib", "lz4", "image", "sqlite",
        "tree");
    add("Libraries.zstdBlock", BINARY, 65_536);
    add("Libraries.zstdStream", BINARY, 8192);
    add("Libraries.sqlite", BINARY, 1000);
    add("RawAccess.read", BINARY, "java", "c");
    add("RawAccess.update", BINARY, "java", "c");
    add("Domains.call", List.of(PLAIN, PROCESS), 100_000);
    add("Calls.references", ALL_KINDS, 10_000, 100_000);
    add("Calls.instances", List.of(PLAIN, CAPABILITY), 1, 1000, 10_000);
    for (int threads : new int[] {1, 6, 64}) {
      CASES.add(new Case("Calls.read", "1024", threads, false, ALL_KINDS));
    }
    CASES.add(new Case("Echo.roundTrip", "1024", 8, false, BINARY));
    CASES.add(new Case("Calls.empty", "1", 8, false, ALL_KINDS));
    CASES.add(new Case("Calls.empty", "1", 1, true, BINARY));
    CASES.add(new Case("Libraries.zstdBlock", "65536", 1, true, BINARY));
  }

  private Main() {}

  private static void add(String benchmark, List<Variant> variants, Object... sizes) {
    Arrays.stream(sizes).forEach(size -> CASES.add(new Case(benchmark, size.toString(), 1, false, variants)));
  }

  /** Takes a text file to compress, a JDK's feature release and home, and a pattern for the cases to run. */
  public static void main(String[] arguments) throws IOException, InterruptedException, RunnerException {
    Data.prepare(Path.of(arguments[0]));
    String jdk = arguments[1];
    List<String> flags = List.of(
        "-Dbench.home=" + arguments[2], "--enable-native-access=ALL-UNNAMED", "-Dsun.misc.unsafe.memory.access=allow");
    Pattern wanted = Pattern.compile(arguments[3]);
    for (Case one : CASES.stream().filter(one -> wanted.matcher(one.name()).find()).toList()) {
      // Other work on the machine only ever slows a fork down, so each variant's best one stands.
      Map<Variant, RunResult> best = new EnumMap<>(Variant.class);
      for (int round = 0; round < ROUNDS; round++) {
        for (Variant variant : one.variants()) {
          best.merge(variant, measure(one, variant, flags), BinaryOperator.minBy(Comparator.comparing(Main::median)));
        }
      }
      best.forEach((variant, result) -> {
        Statistics rates = result.getPrimaryResult().getStatistics();
        print(jdk, one.name(), variant, median(result), rates.getStandardDeviation() / rates.getMean(),
            result.getSecondaryResults().get(CpuTime.LABEL).getScore());
      });
    }
    if (wanted.matcher("start").find()) {
      measureStarts(jdk, arguments[2], "start", ALL_KINDS, variant -> oneCall(variant, flags));
    }
    if (wanted.matcher("start RocksDB").find()) {
      measureStarts(jdk, arguments[2], "start RocksDB", BINARY, variant -> rocksDb(variant, flags));
    }
  }

  // In nanoseconds for each operation of all threads together.
  private static double median(RunResult result) {
    return 1 / result.getPrimaryResult().getStatistics().getPercentile(50);
  }

  private static RunResult measure(Case one, Variant variant, List<String> common) throws RunnerException {
    List<String> flags = new ArrayList<>(common);
    flags.addAll(variant.flags());
    flags.addAll(one.oneCore() ? List.of("-Dbench.cores=1", "-XX:+UseG1GC") : List.of());
    boolean usesJar = one.benchmark().startsWith("Libraries");
    if (usesJar && variant != PLAIN) {
      flags.add("-Xsandbox-jni:libs=" + (one.benchmark().contains("zstd") ? "*zstd-jni*" : "*sqlitejdbc*"));
    }
    if (one.benchmark().startsWith("RawAccess") && variant != PLAIN) {
      flags.add("-Xsandbox-jni:libs=raw_access");
    }
    if (one.benchmark().startsWith("Downcalls") && (variant == TRANSLATED || variant == PROCESS)) {
      flags.add("-Xsandbox-jni:libs=downcalls");
    }
    boolean isServer = one.benchmark().startsWith("Echo");
    if (isServer && variant != PLAIN) {
      flags.add("-Xsandbox-jni:libs=*netty*,listen=127.0.0.1:0");
    }
    // Every thread must get many turns.
    TimeValue iteration = TimeValue.milliseconds(MILLISECONDS * (one.threads() > 8 ? 6 : 1));
    return new Runner(new OptionsBuilder()
                          .include("\\." + one.benchmark() + "$")
                          .param("size", one.size())
                          .threads(one.threads())
                          .jvm("bench/fork")
                          .jvmArgs(flags.toArray(String[] ::new))
                          .forks(1)
                          .warmupIterations(usesJar || isServer ? 16 : 3)
                          .warmupTime(iteration)
                          .measurementIterations(5)
                          .measurementTime(iteration)
                          .mode(Mode.Throughput)
                          .timeUnit(TimeUnit.NANOSECONDS)
                          .addProfiler(CpuTime.class)
                          .shouldFailOnError(true)
                          .verbosity(Boolean.getBoolean("bench.verbose") ? VerboseMode.NORMAL : VerboseMode.SILENT)
                          .build())
        .runSingle();
  }

  private static List<String> oneCall(Variant variant, List<String> common) {
    List<String> command = new ArrayList<>(List.of("-cp", "build/bench/classes"));
    command.addAll(common);
    command.addAll(variant.flags());
    command.add(Calls.class.getName());
    if (variant == PLAIN) {
      command.add(Path.of("build/bench/plain/libcalls.so").toAbsolutePath().toString());
    }
    return command;
  }

  private static List<String> rocksDb(Variant variant, List<String> common) {
    Path data = Path.of("build/bench/data").toAbsolutePath();
    List<String> command = new ArrayList<>(List.of("-cp", System.getProperty("java.class.path")));
    command.addAll(common);
    command.addAll(variant.flags());
    if (variant != PLAIN) {
      command.add("-Xsandbox-jni:libs=*rocksdb*,write=" + data);
    }
    command.addAll(List.of(RocksStart.class.getName(), data.resolve("rocksdb-" + System.nanoTime()).toString()));
    return command;
  }

  // The whole life of a JVM, through the launcher. The variants take turns.
  private static void measureStarts(String jdk, String home, String name, List<Variant> variants,
      Function<Variant, List<String>> arguments) throws IOException, InterruptedException {
    double[][] times = new double[variants.size()][STARTS];
    for (int start = 0; start < STARTS; start++) {
      for (Variant variant : variants) {
        List<String> command = new ArrayList<>(List.of("build/bin/java"));
        command.addAll(arguments.apply(variant));
        ProcessBuilder builder = new ProcessBuilder(command).inheritIO();
        builder.environment().put("JAVA_HOME", home);
        long before = System.nanoTime();
        if (builder.start().waitFor() != 0) {
          throw new IllegalStateException(command + " failed");
        }
        times[variants.indexOf(variant)][start] = System.nanoTime() - before;
      }
    }
    for (Variant variant : variants) {
      Statistics all = new ListStatistics(times[variants.indexOf(variant)]);
      print(jdk, name, variant, all.getPercentile(50), all.getStandardDeviation() / all.getMean(), Double.NaN);
    }
  }

  private static void print(String jdk, String name, Variant variant, double wall, double spread, double cpu) {
    System.out.printf(Locale.ROOT, "%s\t%s\t%s\t%.2f\t%.3f\t%.2f%n", jdk, name, variant, wall, spread, cpu);
  }
}
