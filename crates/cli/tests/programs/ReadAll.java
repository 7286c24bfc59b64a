import java.nio.file.Path;
import jdk.jfr.consumer.RecordingFile;

/** Prints how many events the JDK reads from each file. */
public final class ReadAll {
    private ReadAll() {}

    public static void main(String[] files) throws Exception {
        for (String file : files) {
            System.out.println(RecordingFile.readAllEvents(Path.of(file)).size());
        }
    }
}
