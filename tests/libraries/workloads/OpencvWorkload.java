package workloads;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.opencv.core.Core;
import org.opencv.core.CvException;
import org.opencv.core.CvType;
import org.opencv.core.Mat;
import org.opencv.core.MatOfByte;
import org.opencv.core.MatOfPoint;
import org.opencv.core.Point;
import org.opencv.core.Scalar;
import org.opencv.core.Size;
import org.opencv.imgcodecs.Imgcodecs;
import org.opencv.imgproc.Imgproc;

/** Draws, filters, finds contours and writes and reads a PNG with OpenCV. */
public class OpencvWorkload {
  public static void main(String[] args) throws Exception {
    Path file = Files.createDirectories(Path.of(args[0])).resolve("shapes.png");
    nu.pattern.OpenCV.loadLocally();
    Mat image = Mat.zeros(480, 640, CvType.CV_8UC3);
    Imgproc.rectangle(image, new Point(40, 60), new Point(200, 220), new Scalar(250, 200, 150), Imgproc.FILLED);
    Imgproc.circle(image, new Point(430, 300), 90, new Scalar(120, 220, 240), Imgproc.FILLED);
    Mat grey = new Mat(), mask = new Mat();
    Imgproc.cvtColor(image, grey, Imgproc.COLOR_BGR2GRAY);
    Imgproc.GaussianBlur(grey, grey, new Size(7, 7), 0);
    Imgproc.threshold(grey, mask, 100, 255, Imgproc.THRESH_BINARY);
    System.out.println("mask " + Core.countNonZero(mask));
    List<MatOfPoint> contours = new ArrayList<>();
    Imgproc.findContours(mask, contours, new Mat(), Imgproc.RETR_EXTERNAL, Imgproc.CHAIN_APPROX_SIMPLE);
    for (MatOfPoint contour : contours) {
      System.out.println("contour " + Imgproc.boundingRect(contour) + " " + Imgproc.contourArea(contour));
    }

    byte[] pixels = new byte[(int) grey.total()];
    grey.get(0, 0, pixels);
    System.out.println("pixels " + Arrays.hashCode(pixels));
    System.out.println("file " + Imgcodecs.imwrite(file.toString(), image) + " "
        + Core.norm(image, Imgcodecs.imread(file.toString())));
    System.out.println("memory "
        + Core.norm(image, Imgcodecs.imdecode(new MatOfByte(Files.readAllBytes(file)), Imgcodecs.IMREAD_COLOR)));
    try {
      Core.add(image, grey, new Mat());
    } catch (CvException e) {
      System.out.println("mismatch " + e.getClass().getSimpleName());
    }
  }
}
