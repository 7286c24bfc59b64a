import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.stream.IntStream;
import jdk.jfr.Event;
import jdk.jfr.Recording;

/** EmitJfr STACKS THREADS COUNT: prints what the Rust emitter does, for the JDK's own recorder once it is warm. */
public final class EmitJfr {
    private static final int ROUNDS = 10;
    private static final String CUSTOMER = "sixteen byte str";

    static final class Order extends Event {
        long id;
        long size;
        String customer;
    }

    private EmitJfr() {}

    private static double round(int depth, long count) {
        if (depth > 0) {
            return round(depth - 1, count);
        }
        long start = System.nanoTime();
        for (long id = 0; id < count; id++) {
            Order order = new Order();
            order.id = id;
            order.size = id + 1;
            order.customer = CUSTOMER;
            order.commit();
        }
        return (double) (System.nanoTime() - start) / count;
    }

    private static double[] rounds(int threads, long count) {
        return IntStream.range(0, threads).parallel().mapToObj(thread -> IntStream.range(0, ROUNDS).mapToDouble(index -> round(20, count)).toArray())
                .flatMapToDouble(Arrays::stream).sorted().toArray();
    }

    public static void main(String[] arguments) {
        int threads = Integer.parseInt(arguments[1]);
        long count = Long.parseLong(arguments[2]) / ROUNDS;
        OperatingSystemMXBean system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
        try (Recording recording = new Recording()) {
            recording.enable(Order.class).with("stackTrace", arguments[0]);
            recording.setToDisk(false);
            recording.start();
            rounds(threads, count);
            long cpu = system.getProcessCpuTime();
            double[] figures = rounds(threads, count);
            System.out.println("figure " + figures[figures.length / 2]);
            System.out.println("cpu " + (double) (system.getProcessCpuTime() - cpu) / (threads * ROUNDS * count));
        }
    }
}
