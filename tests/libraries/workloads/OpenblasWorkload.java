package workloads;

import static org.bytedeco.openblas.global.openblas.CblasNoTrans;
import static org.bytedeco.openblas.global.openblas.CblasRowMajor;
import static org.bytedeco.openblas.global.openblas.LAPACKE_dgesv;
import static org.bytedeco.openblas.global.openblas.LAPACK_ROW_MAJOR;
import static org.bytedeco.openblas.global.openblas.cblas_dgemm;

import java.util.Arrays;
import org.bytedeco.javacpp.DoublePointer;

/** Multiplies and solves with JavaCPP's preset for OpenBLAS, which is a chain of libraries that Java loads in turn. */
public class OpenblasWorkload {
  public static void main(String[] args) {
    try (DoublePointer left = new DoublePointer(1.0, 2, 3, 4); DoublePointer product = new DoublePointer(4)) {
      cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 2, 2, 2, 1, left, 2, left, 2, 0, product, 2);
      System.out.println("product " + product.get(0) + " " + product.get(3));
    }
    double[] sides = {8, 12};
    int status = LAPACKE_dgesv(LAPACK_ROW_MAJOR, 2, 1, new double[] {2, 1, 0, 4}, 2, new int[2], sides, 1);
    System.out.println("solved " + status + " " + Arrays.toString(sides));
  }
}
