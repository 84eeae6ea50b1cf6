package workloads;

import static workloads.Workloads.expectFailure;
import static workloads.Workloads.inParallel;

import com.uber.h3core.H3Core;
import com.uber.h3core.util.LatLng;
import java.util.List;

/** Indexes places with H3, whose C code builds nested lists of Java objects. */
public class H3Workload {
  public static void main(String[] args) throws Exception {
    H3Core h3 = H3Core.newInstance();
    long cell = h3.latLngToCell(52.2, 0.12, 9);
    System.out.println("cell " + h3.h3ToString(cell) + " " + h3.cellToBoundary(cell));
    System.out.println("outline " + h3.cellsToMultiPolygon(h3.gridDisk(cell, 1), true));
    List<LatLng> triangle = List.of(new LatLng(52, 0), new LatLng(52.1, 0.2), new LatLng(52.2, 0));
    System.out.println("filled " + h3.compactCells(h3.polygonToCells(triangle, null, 8)).size());
    expectFailure("too far", () -> h3.gridDistance(cell, h3.latLngToCell(-40, 170, 9)));
    inParallel(i -> () -> h3.gridDisk(cell, 10 + i).hashCode());
  }
}
