import java.util.Map;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.apache.spark.TaskFailedReason;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.api.plugin.SparkPlugin;
import org.cherijni.Sandboxes;

/** Stands in for a crash: kills one executor's zstd sandbox while a task is inside it. Real jobs need none of this. */
public class SandboxKiller implements SparkPlugin, ExecutorPlugin {
  static final String VICTIM = "0";

  private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();
  private volatile Thread task;

  @Override
  public DriverPlugin driverPlugin() {
    return null;
  }

  @Override
  public ExecutorPlugin executorPlugin() {
    return this;
  }

  @Override
  public void init(PluginContext context, Map<String, String> settings) {
    if (context.executorID().equals(VICTIM)) {
      timer.scheduleWithFixedDelay(this::killIfCompressing, 0, 2, TimeUnit.MILLISECONDS);
    }
  }

  @Override
  public void onTaskStart() {
    task = Thread.currentThread();
  }

  @Override
  public void onTaskFailed(TaskFailedReason reason) {
    shutdown();
  }

  @Override
  public void shutdown() {
    timer.shutdownNow();
  }

  private void killIfCompressing() {
    StackTraceElement[] stack = task == null ? new StackTraceElement[0] : task.getStackTrace();
    if (stack.length > 0 && stack[0].isNativeMethod() && stack[0].getMethodName().equals("compressStream")) {
      Sandboxes.terminate("zstd-jni");
    }
  }
}
