import java.util.ArrayList;
import java.util.List;
import jdk.jfr.DataAmount;
import jdk.jfr.Event;
import jdk.jfr.Label;
import jdk.jfr.Name;
import jdk.jfr.Timespan;

/** A little of all that the views are about, for any JDK from 11 on. */
public class Busy {
    @Name("test.Odd")
    @Label("Odd Values")
    static class Odd extends Event {
        String text;
        char letter;
        byte small;
        float single;
        double real;
        @DataAmount long size;
        @Timespan(Timespan.MICROSECONDS) long span;
    }

    static final List<byte[]> KEPT = new ArrayList<>();

    static void contend() {
        for (int turn = 0; turn < 6; turn++) {
            synchronized (KEPT) {
                for (long end = System.nanoTime() + 25_000_000; System.nanoTime() < end; ) {
                    KEPT.add(new byte[KEPT.size() % 50 == 0 ? 200_000 : 2_000]);
                    if (KEPT.size() > 3_000) KEPT.subList(0, 1_500).clear();
                }
            }
            try {
                Integer.parseInt("turn " + turn % 2);
            } catch (NumberFormatException expected) {
                Thread.yield();
            }
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        Thread other = new Thread(Busy::contend, "other");
        other.start();
        contend();
        other.join();
        // On a busy machine it may have allocated too little for a collection.
        System.gc();
        for (int power = 0; power < 19; power++) {
            Odd odd = new Odd();
            odd.text = power % 5 == 0 ? null : "=<\u00e9/\"\n" + power;
            odd.letter = (char) ('a' + power);
            odd.small = (byte) -power;
            odd.single = (float) Math.pow(-9.5, power - 9);
            odd.real = power == 0 ? Double.NaN : Math.pow(0.125, power - 9);
            odd.size = (long) Math.pow(9.99, power);
            odd.span = (long) (1.005 * Math.pow(5, power));
            odd.commit();
        }
        Thread.sleep(1200);
    }
}
