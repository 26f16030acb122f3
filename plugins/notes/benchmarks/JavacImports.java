import com.sun.source.tree.*;
import com.sun.source.util.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;
import javax.lang.model.element.*;
import javax.tools.*;

/** Prints, for each source file, the files of the types that javac resolves its names to. */
public class JavacImports {
    public static void main(String[] arguments) throws Exception {
        Path root = Path.of(arguments[0]);
        JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
        var manager = compiler.getStandardFileManager(null, null, StandardCharsets.UTF_8);
        var paths = Files.walk(root).filter(each -> each.toString().matches(".*/\\w+\\.java")).toList();
        var options = List.of("-proc:none", "-XDshould-stop.ifError=FLOW");
        var task = (JavacTask) compiler.getTask(
                null, manager, fault -> {}, options, null, manager.getJavaFileObjectsFromPaths(paths));
        Trees trees = Trees.instance(task);
        var units = task.parse();
        task.analyze();
        Set<String> edges = new TreeSet<>();
        for (CompilationUnitTree unit : units) {
            edges.add(name(root, unit) + "\t" + name(root, unit));
            new TreePathScanner<Void, Void>() {
                @Override
                public Void visitIdentifier(IdentifierTree node, Void unused) {
                    add(node);
                    return null;
                }

                @Override
                public Void visitMemberSelect(MemberSelectTree node, Void unused) {
                    add(node);
                    return super.visitMemberSelect(node, unused);
                }

                void add(Tree node) {
                    // javac fills in trees for types that it infers. Those have no end in the source.
                    boolean written = trees.getSourcePositions().getEndPosition(unit, node) >= 0;
                    if (written && trees.getElement(getCurrentPath()) instanceof TypeElement type) {
                        TreePath home = trees.getPath(type);
                        if (home != null) {
                            edges.add(name(root, unit) + "\t" + name(root, home.getCompilationUnit()));
                        }
                    }
                }
            }.scan(unit, null);
        }
        edges.forEach(System.out::println);
    }

    static String name(Path root, CompilationUnitTree unit) {
        return root.relativize(Path.of(unit.getSourceFile().toUri())).toString();
    }
}
