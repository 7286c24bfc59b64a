import java.io.File;
import org.openjdk.jmc.common.IMCStackTrace;
import org.openjdk.jmc.common.item.IItem;
import org.openjdk.jmc.common.item.IItemIterable;
import org.openjdk.jmc.common.item.IMemberAccessor;
import org.openjdk.jmc.flightrecorder.JfrAttributes;
import org.openjdk.jmc.flightrecorder.JfrLoaderToolkit;

/** Prints each event type that Mission Control finds in a file, with its events and the frames of their stacks. */
public final class CountEvents {
    private CountEvents() {}

    public static void main(String[] arguments) throws Exception {
        for (IItemIterable items : JfrLoaderToolkit.loadEvents(new File(arguments[0]))) {
            IMemberAccessor<IMCStackTrace, IItem> stacks = JfrAttributes.EVENT_STACKTRACE.getAccessor(items.getType());
            long frames = 0;
            for (IItem item : items) {
                IMCStackTrace stack = stacks == null ? null : stacks.getMember(item);
                frames += stack == null ? 0 : stack.getFrames().size();
            }
            System.out.println(items.getType().getIdentifier() + " " + items.getItemCount() + " " + frames);
        }
    }
}
