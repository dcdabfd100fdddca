import java.io.IOException;
import java.lang.reflect.*;
import java.net.URI;
import java.nio.channels.SeekableByteChannel;
import java.nio.file.*;
import java.nio.file.attribute.*;
import java.nio.file.spi.FileSystemProvider;
import java.util.*;

/**
 * bucket://disk/PATH is the local PATH, with the manners of Nextflow's S3 file system: no real
 * paths, links or permissions, and a listed file remembers its attributes once. Each request is
 * appended to the file that BUCKET_LOG names.
 */
public class Bucket extends FileSystemProvider {
    final FileSystem system = new FileSystem() {
        public FileSystemProvider provider() { return Bucket.this; }
        public void close() {}
        public boolean isOpen() { return true; }
        public boolean isReadOnly() { return false; }
        public String getSeparator() { return "/"; }
        public Iterable<Path> getRootDirectories() { throw unsupported(); }
        public Iterable<FileStore> getFileStores() { throw unsupported(); }
        public Set<String> supportedFileAttributeViews() { return Set.of("basic"); }
        public Path getPath(String first, String... more) { return wrap(Path.of(first, more), false); }
        public PathMatcher getPathMatcher(String pattern) { throw unsupported(); }
        public UserPrincipalLookupService getUserPrincipalLookupService() { throw unsupported(); }
        public WatchService newWatchService() { throw unsupported(); }
    };

    class Key implements InvocationHandler {
        Path local;
        boolean listed;

        public Object invoke(Object self, Method method, Object[] arguments) throws Throwable {
            switch (method.getName()) {
                case "getFileSystem": return system;
                case "toUri": return new URI("bucket", "disk", local.toString(), null);
                case "toRealPath": case "toFile": throw unsupported();
            }
            Object[] plain = arguments == null ? null : Arrays.stream(arguments).map(a -> isKey(a) ? key(a).local : a).toArray();
            try {
                Object result = method.invoke(local, plain);
                return result instanceof Path ? wrap((Path) result, false) : result;
            } catch (InvocationTargetException error) {
                throw error.getCause();
            }
        }
    }

    static UnsupportedOperationException unsupported() { return new UnsupportedOperationException("not in a bucket"); }
    static boolean isKey(Object path) { return path instanceof Path && Proxy.isProxyClass(path.getClass()); }
    static Key key(Object path) { return (Key) Proxy.getInvocationHandler(path); }

    Path wrap(Path local, boolean listed) {
        Key key = new Key();
        key.local = local;
        key.listed = listed;
        return (Path) Proxy.newProxyInstance(ClassLoader.getSystemClassLoader(), new Class<?>[] {Path.class}, key);
    }

    synchronized Path request(String kind, Path path) throws IOException {
        Path local = key(path).local;
        Files.writeString(Path.of(System.getenv("BUCKET_LOG")), kind + " " + local + "\n", StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        return local;
    }

    public String getScheme() { return "bucket"; }
    public FileSystem newFileSystem(URI uri, Map<String, ?> env) { return system; }
    public FileSystem getFileSystem(URI uri) { return system; }
    public Path getPath(URI uri) { return system.getPath(uri.getPath()); }

    public DirectoryStream<Path> newDirectoryStream(Path folder, DirectoryStream.Filter<? super Path> filter) throws IOException {
        java.io.File[] files = request("list", folder).toFile().listFiles();
        List<Path> entries = new ArrayList<>();
        for (java.io.File file : files == null ? new java.io.File[0] : files) entries.add(wrap(file.toPath(), file.isFile()));
        return new DirectoryStream<>() {
            public Iterator<Path> iterator() { return entries.iterator(); }
            public void close() {}
        };
    }

    public SeekableByteChannel newByteChannel(Path path, Set<? extends OpenOption> options, FileAttribute<?>... attributes) throws IOException {
        boolean writing = options.contains(StandardOpenOption.WRITE);
        Path local = request(writing ? "put" : "get", path);
        if (writing) Files.createDirectories(local.getParent());
        return Files.newByteChannel(local, options);
    }

    public <A extends BasicFileAttributes> A readAttributes(Path path, Class<A> type, LinkOption... options) throws IOException {
        if (type != BasicFileAttributes.class) throw unsupported();
        Key key = key(path);
        Path local = key.listed ? key.local : request("head", path);
        key.listed = false;
        return Files.readAttributes(local, type);
    }

    public void checkAccess(Path path, AccessMode... modes) throws IOException {
        if (modes.length > 0) throw new AccessDeniedException(path.toString());
        readAttributes(path, BasicFileAttributes.class);
    }

    public void createDirectory(Path folder, FileAttribute<?>... attributes) throws IOException { Files.createDirectories(request("put", folder)); }
    public void delete(Path path) throws IOException { Files.delete(request("delete", path)); }
    public void copy(Path from, Path to, CopyOption... options) { throw unsupported(); }
    public void move(Path from, Path to, CopyOption... options) { throw unsupported(); }
    public boolean isSameFile(Path one, Path other) { return one.equals(other); }
    public boolean isHidden(Path path) { return false; }
    public FileStore getFileStore(Path path) { throw unsupported(); }
    public <V extends FileAttributeView> V getFileAttributeView(Path path, Class<V> type, LinkOption... options) { throw unsupported(); }
    public Map<String, Object> readAttributes(Path path, String names, LinkOption... options) { throw unsupported(); }
    public void setAttribute(Path path, String name, Object value, LinkOption... options) { throw unsupported(); }
}
