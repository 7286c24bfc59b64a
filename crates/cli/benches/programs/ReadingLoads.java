import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import one.jfr.JfrReader;
import one.jfr.MethodRef;
import one.jfr.StackTrace;
import one.jfr.event.AllocationSample;

/** `events|stacks BYTES` allocates until its recording is that large; `sum FILE` is the peer's reader. */
public class ReadingLoads {
    static volatile Object sink;

    static long recorded() throws Exception {
        try (Stream<Path> files = Files.walk(Path.of(System.getProperty("jdk.jfr.repository")))) {
            return files.map(Path::toFile).mapToLong(File::length).sum();
        }
    }

    static void allocate() {
        for (int turn = 0; turn < 1_000_000; turn++) {
            sink = turn % 3 == 0 ? new byte[1000] : turn % 3 == 1 ? new long[100] : new StringBuilder(900);
        }
    }

    static void sum(String file) throws Exception {
        var totals = new HashMap<String, Long>();
        try (var reader = new JfrReader(file)) {
            var byStack = new HashMap<Integer, long[]>();
            for (AllocationSample sample; (sample = reader.readEvent(AllocationSample.class)) != null; ) {
                byStack.computeIfAbsent(sample.stackTraceId, id -> new long[1])[0] += sample.tlabSize;
            }
            byStack.forEach((id, bytes) -> {
                StackTrace stack = reader.stackTraces.get(id);
                MethodRef top = stack == null || stack.methods.length == 0 ? null : reader.methods.get(stack.methods[0]);
                String name = top == null ? "" : new String(reader.symbols.get(reader.classes.get(top.cls).name)) + "." + new String(reader.symbols.get(top.name));
                totals.merge(name, bytes[0], Long::sum);
            });
        }
        totals.forEach((name, bytes) -> System.out.println(bytes + " " + name));
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("sum")) {
            sum(arguments[1]);
            return;
        }
        while (recorded() < Long.parseLong(arguments[1])) {
            if (arguments[0].equals("events")) allocate();
            else ToolProvider.getSystemJavaCompiler().run(null, null, null, "-d", "again", arguments[2]);
        }
    }
}
