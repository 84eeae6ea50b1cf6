package workloads;

import static com.microsoft.ml.lightgbm.lightgbmlib.LGBM_BoosterCreate;
import static com.microsoft.ml.lightgbm.lightgbmlib.LGBM_BoosterPredictForFile;
import static com.microsoft.ml.lightgbm.lightgbmlib.LGBM_BoosterUpdateOneIter;
import static com.microsoft.ml.lightgbm.lightgbmlib.LGBM_DatasetCreateFromFile;
import static com.microsoft.ml.lightgbm.lightgbmlib.LGBM_GetLastError;
import static com.microsoft.ml.lightgbm.lightgbmlib.new_intp;
import static com.microsoft.ml.lightgbm.lightgbmlib.voidpp_handle;
import static com.microsoft.ml.lightgbm.lightgbmlib.voidpp_value;
import static workloads.Workloads.summary;

import com.microsoft.ml.lightgbm.SWIGTYPE_p_p_void;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;

/** Trains a model with LightGBM, which has a SWIG wrapper, OpenMP threads and C++ exceptions. */
public class LightgbmWorkload {
  private static final String SETTINGS = "objective=regression num_threads=2 deterministic=true verbosity=-1";

  public static void main(String[] args) throws Exception {
    Path libraries = Files.createTempDirectory("lightgbm");
    for (String name : List.of("lib_lightgbm.so", "lib_lightgbm_swig.so")) {
      try (InputStream in = ClassLoader.getSystemResourceAsStream("com/microsoft/ml/lightgbm/linux/x86_64/" + name)) {
        Files.copy(in, libraries.resolve(name));
      }
      System.load(libraries.resolve(name).toString());
    }

    Path rows = Path.of(args[0], "rows.csv");
    Files.write(rows, IntStream.range(0, 200).mapToObj(i -> i % 7 * (i % 11) + "," + i % 7 + "," + i % 11).toList());
    SWIGTYPE_p_p_void data = voidpp_handle();
    SWIGTYPE_p_p_void booster = voidpp_handle();
    check(LGBM_DatasetCreateFromFile(rows.toString(), SETTINGS, null, data));
    check(LGBM_BoosterCreate(voidpp_value(data), SETTINGS, booster));
    for (int i = 0; i < 3; i++) {
      check(LGBM_BoosterUpdateOneIter(voidpp_value(booster), new_intp()));
    }
    Path predictions = Path.of(args[0], "predictions");
    check(LGBM_BoosterPredictForFile(voidpp_value(booster), rows + "", 0, 0, 0, -1, SETTINGS, predictions + ""));
    System.out.println("predictions " + summary(Files.readAllBytes(predictions)));
    System.out.println(LGBM_BoosterCreate(voidpp_value(data), "objective=nothing", booster) + LGBM_GetLastError());
  }

  private static void check(int status) {
    if (status != 0) {
      throw new AssertionError(LGBM_GetLastError());
    }
  }
}
