//! The Unix socket that clients connect to.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::net::Shutdown;
use std::num::NonZeroUsize;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ScopedJoinHandle};
use std::time::Duration;

use super::outbox::Outbox;
use super::{Ending, Service};
use afsmc_engine::{EngineError, Result};

/// How long to wait when no connection can be accepted, as when the process has no file left.
const PAUSE: Duration = Duration::from_millis(100);

/// A socket that only its owner can connect to. Its file goes when it does.
pub struct Socket {
    listener: UnixListener,
    path: PathBuf,
    /// The file's device and inode, by which another server's is told from it.
    identity: (u64, u64),
    is_closed: AtomicBool,
}

impl Socket {
    /// Listens at `path`. A socket that a dead server has left there is replaced, and nothing else is.
    pub fn bind(path: &Path) -> Result<Self> {
        Self::place(path).map_err(|cause| EngineError::Serve(format!("cannot listen on `{}`: {cause}", path.display())))
    }

    fn place(path: &Path) -> io::Result<Self> {
        SocketAddr::from_pathname(path)?;
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // It is made where nobody else can reach it, and gets its public name only after its mode.
        let mut private = tempfile::Builder::new();
        let private =
            private.prefix(".").rand_bytes(4).permissions(Permissions::from_mode(0o700)).tempdir_in(folder)?;
        // `private` knows its absolute path, which may be too long for a socket.
        let draft = folder.join(private.path().file_name().unwrap_or_default()).join("s");
        let listener = UnixListener::bind(&draft)?;
        fs::set_permissions(&draft, Permissions::from_mode(0o600))?;
        let identity = identity(&draft)?;
        match fs::hard_link(&draft, path) {
            Err(failure) if failure.kind() == ErrorKind::AlreadyExists => replace_stale(path, &draft),
            linked => linked,
        }?;
        Ok(Self { listener, path: path.into(), identity, is_closed: AtomicBool::new(false) })
    }

    /// Serves up to `most` clients at once. After a shutdown it takes no more, and returns when the others have left.
    pub fn serve(&self, service: &Service, most: NonZeroUsize) {
        thread::scope(|scope| {
            let mut clients: Vec<ScopedJoinHandle<()>> = Vec::new();
            for stream in self.listener.incoming().take_while(|_| !self.is_closed.load(Ordering::SeqCst)) {
                // Joining keeps a client's panic from ending the server.
                clients.extract_if(.., |client| client.is_finished()).for_each(|client| drop(client.join()));
                match stream {
                    Ok(stream) if clients.len() >= most.get() => Outbox::new(stream, &service.model)
                        .complain(format_args!("the server has its limit of {most} connections")),
                    Ok(stream) => {
                        let named = thread::Builder::new().name("afsmc-client".into());
                        clients.extend(named.spawn_scoped(scope, || self.attend(Client(stream), service)));
                    }
                    Err(_) => thread::sleep(PAUSE),
                }
            }
        });
    }

    fn attend(&self, client: Client, service: &Service) {
        if let Ok(Ending::Shutdown) = client.0.try_clone().map(|input| service.serve(input, &client.0)) {
            self.close();
        }
    }

    /// Takes no more clients, and removes the file if it is still this socket's.
    pub fn close(&self) {
        if !self.is_closed.swap(true, Ordering::SeqCst) {
            // Wakes the thread that waits for clients, even if the file is gone.
            let _ =
                self.listener.try_clone().map(|twin| UnixStream::from(OwnedFd::from(twin)).shutdown(Shutdown::Both));
            if identity(&self.path).is_ok_and(|identity| identity == self.identity) {
                // Some systems wake it only for a client.
                let _ = UnixStream::connect(&self.path);
                let _ = fs::remove_file(&self.path);
            }
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.close();
    }
}

/// Hangs up when it is dropped, which also ends the thread that reads from it.
struct Client(UnixStream);

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

fn identity(path: &Path) -> io::Result<(u64, u64)> {
    path.symlink_metadata().map(|metadata| (metadata.dev(), metadata.ino()))
}

/// Of two servers that start together, the second must not take the first for stale. So they take turns, by a lock
/// on a file beside the socket: NFS would give none on the folder, which cannot be opened for writing.
fn replace_stale(path: &Path, draft: &Path) -> io::Result<()> {
    let lock = path.with_added_extension("afsmc-lock");
    let _held = loop {
        let file = match File::create_new(&lock) {
            Err(_) if lock.symlink_metadata().is_ok_and(|there| there.is_file()) => {
                File::options().write(true).open(&lock)
            }
            created => created,
        };
        let file = match file {
            Err(gone) if gone.kind() == ErrorKind::NotFound => continue,
            opened => opened?,
        };
        file.lock().map_err(|cause| io::Error::other(format!("`{}` cannot be locked: {cause}", lock.display())))?;
        // The one before may have removed it meanwhile.
        if identity(&lock).ok() == Some(file.metadata().map(|own| (own.dev(), own.ino()))?) {
            break file;
        }
    };
    let outcome = replace_if_stale(path, draft);
    fs::remove_file(&lock).and(outcome)
}

fn replace_if_stale(path: &Path, draft: &Path) -> io::Result<()> {
    if !path.symlink_metadata()?.file_type().is_socket() {
        return Err(io::Error::other("something that is not a socket is there"));
    }
    match UnixStream::connect(path) {
        Ok(_) => Err(io::Error::other("a server is listening there already")),
        Err(failure) if failure.kind() == ErrorKind::ConnectionRefused => fs::rename(draft, path),
        Err(failure) => Err(failure),
    }
}
