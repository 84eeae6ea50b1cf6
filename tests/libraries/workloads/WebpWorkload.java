package workloads;

import static workloads.Workloads.expectFailure;
import static workloads.Workloads.summary;

import java.awt.image.BufferedImage;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.util.Arrays;
import javax.imageio.ImageIO;

/** Writes and reads a WebP image through ImageIO, beside the JDK's own native libraries for images. */
public class WebpWorkload {
  public static void main(String[] args) throws Exception {
    BufferedImage image = new BufferedImage(96, 64, BufferedImage.TYPE_INT_ARGB);
    for (int i = 0; i < 96 * 64; i++) {
      image.setRGB(i % 96, i / 96, 0xff000000 | i * 2654);
    }
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    System.out.println("written " + ImageIO.write(image, "webp", out) + " " + summary(out.toByteArray()));
    BufferedImage read = ImageIO.read(new ByteArrayInputStream(out.toByteArray()));
    System.out.println("pixels " + Arrays.hashCode(read.getRGB(0, 0, 96, 64, null, 0, 96)));
    expectFailure("cut short", () -> ImageIO.read(new ByteArrayInputStream(out.toByteArray(), 0, 60)));
  }
}
