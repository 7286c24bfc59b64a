import java.nio.file.Path;
import jdk.jfr.Event;
import jdk.jfr.Name;
import jdk.jfr.Recording;

/** Dumps one recording after three events, and again after two more. */
public class TwoDumps {
    @Name("test.Step")
    static class Step extends Event {}

    public static void main(String[] arguments) throws Exception {
        try (Recording recording = new Recording()) {
            recording.start();
            for (int count = 1; count <= 5; count++) {
                new Step().commit();
                if (count == 3 || count == 5) recording.dump(Path.of("dumps", count + ".jfr"));
            }
        }
    }
}
