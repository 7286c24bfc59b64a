import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.SymbolLookup;
import java.nio.file.Path;

/** `Faults [LIBRARY] [abort]`: faults that a JVM recovers from, after `tailcone_start` in the library if one is named. */
public class Faults {
    static int length(String text) {
        return text.length();
    }

    static int recurse(int depth) {
        return recurse(depth + 1) + 1;
    }

    @SuppressWarnings("restricted")
    static void call(SymbolLookup library, String name) throws Throwable {
        Linker.nativeLinker().downcallHandle(library.findOrThrow(name), FunctionDescriptor.ofVoid()).invoke();
    }

    @SuppressWarnings("restricted")
    public static void main(String[] arguments) throws Throwable {
        if (arguments.length > 0 && arguments[0].endsWith(".so")) {
            call(SymbolLookup.libraryLookup(Path.of(arguments[0]), Arena.global()), "tailcone_start");
        }
        int caught = 0;
        for (int turn = 0; turn < 2_000_000; turn++) {
            try {
                length(turn % 100_000 == 99_999 ? null : "text");
            } catch (NullPointerException expected) {
                caught++;
            }
        }
        try {
            recurse(0);
        } catch (StackOverflowError expected) {
            caught++;
        }
        System.gc();
        System.out.println("caught " + caught);
        if (arguments.length > 0 && arguments[arguments.length - 1].equals("abort")) {
            call(Linker.nativeLinker().defaultLookup(), "abort");
        }
    }
}
