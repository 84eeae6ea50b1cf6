package workloads;

import static workloads.Workloads.expectFailure;

import org.treesitter.TSLanguage;
import org.treesitter.TSNode;
import org.treesitter.TSParser;
import org.treesitter.TSQuery;
import org.treesitter.TSQueryCursor;
import org.treesitter.TSQueryMatch;
import org.treesitter.TSTree;
import org.treesitter.TreeSitterJson;

/** Parses with tree-sitter. The grammar is a library in another jar, and Java passes its address to the parser. */
public class TreeSitterWorkload {
  public static void main(String[] args) {
    TSParser parser = new TSParser();
    TSLanguage json = new TreeSitterJson();
    System.out.println("accepted " + parser.setLanguage(json));
    TSTree tree = parser.parseString(null, "{\"a\": [1, 22, null], \"b\": {\"c\": 333}, oops}");
    System.out.println(tree.getRootNode());

    TSQuery numbers = new TSQuery(json, "(number) @n");
    TSQueryCursor cursor = new TSQueryCursor();
    cursor.exec(numbers, tree.getRootNode());
    for (TSQueryMatch match = new TSQueryMatch(); cursor.nextMatch(match);) {
      TSNode node = match.getCaptures()[0].getNode();
      System.out.println("number " + node.getStartByte() + " to " + node.getEndByte());
    }
    expectFailure("bad query", () -> new TSQuery(json, "(nothing) @n"));
  }
}
