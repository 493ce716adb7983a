import java.nio.ByteBuffer;
import java.util.Base64;
import java.util.Scanner;
import org.HdrHistogram.Histogram;
import org.HdrHistogram.HistogramLogReader;

/** Prints a line for each histogram in the log that it is given, and for each base64 one on stdin. */
public class ReadHistograms {
    public static void main(String[] args) throws Exception {
        HistogramLogReader log = new HistogramLogReader(args[0]);
        for (Histogram h; (h = (Histogram) log.nextIntervalHistogram()) != null; ) {
            print(h.getTag() == null ? "untagged" : h.getTag(), h);
        }
        for (Scanner in = new Scanner(System.in); in.hasNext(); ) {
            print("field", Histogram.decodeFromCompressedByteBuffer(ByteBuffer.wrap(Base64.getDecoder().decode(in.next())), 0));
        }
    }

    static void print(String name, Histogram h) {
        System.out.println(name + " " + h.getTotalCount() + " " + h.getMaxValue() + " " + h.getStartTimeStamp() + " " + h.getEndTimeStamp());
    }
}
