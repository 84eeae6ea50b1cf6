package mistakes;

import java.util.ArrayList;
import java.util.List;
import org.opencv.core.Core;
import org.opencv.core.CvType;
import org.opencv.core.Mat;
import org.opencv.core.Scalar;

/** Takes the address of a matrix's pixels for the matrix's own. The old matrices are finalised after the restart. */
public class OpencvDataTakenForMatrix {
  private static final List<Mat> OLD = new ArrayList<>();

  static void mistake(String dir) throws Throwable {
    nu.pattern.OpenCV.loadLocally();
    for (int i = 0; i < 50; i++) {
      OLD.add(new Mat(64, 64, CvType.CV_8UC1, new Scalar(0x55)));
    }
    OLD.add(new Mat(OLD.get(0).dataAddr()));
    OLD.get(50).release();
  }

  static void correctWork(String dir) throws Exception {
    Mat fresh = new Mat(10, 10, CvType.CV_8UC1, new Scalar(3));
    Mistakes.expectFailure(() -> OLD.get(1).rows());
    OLD.clear();
    Mistakes.runCleaners();
    if (Core.sumElems(fresh).val[0] != 300 || Core.countNonZero(fresh.row(fresh.rows() - 1)) != 10) {
      throw new AssertionError("pixels differ");
    }
  }

  public static void main(String[] args) throws Exception {
    Mistakes.makeAndRecover(args[0], OpencvDataTakenForMatrix::mistake, OpencvDataTakenForMatrix::correctWork);
  }
}
