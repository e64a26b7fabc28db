//! A debugger for any language, which speaks the Debug Adapter Protocol.

mod breakpoints;
mod client;
mod frames;
mod halts;
mod inspection;
mod link;
mod output;
mod session;
mod values;
mod wire;

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use perigord_runtime::options::Options;
use perigord_runtime::platform::redirect;
use perigord_runtime::signals;

use self::link::{Link, lock};
use self::output::Output;
use self::session::Session;

/// Lets an editor debug one engine. The guest runs compiled until it reaches a breakpoint.
///
/// ```
/// use perigord_runtime::options::Options;
/// use perigord_tools::Debugger;
///
/// let (debugger, mut options) = (Debugger::on_loopback(0)?, Options::default());
/// eprintln!("attach to port {}", debugger.port().unwrap());
/// debugger.attach(&mut options);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct Debugger {
    link: Arc<Link>,
    port: Option<Arc<Port>>,
}

/// Stops the listening, and hangs up, when it is dropped.
struct Port {
    number: u16,
    link: Arc<Link>,
    connection: Arc<Mutex<Option<TcpStream>>>,
}

impl Drop for Port {
    fn drop(&mut self) {
        self.link.change(|state| state.is_closed = true);
        lock(&self.connection).take().inspect(|stream| _ = stream.shutdown(Shutdown::Both));
        // The listener waits for a connection.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.number));
    }
}

/// The program that a client has asked a command to run. The process is in the directory that it named.
#[doc(hidden)]
pub struct Launch {
    pub program: PathBuf,
    pub args: Vec<String>,
}

impl Launch {
    fn new(program: PathBuf, args: Vec<String>, directory: Option<PathBuf>) -> Result<Launch, String> {
        let directory = directory.filter(|path| !path.as_os_str().is_empty()).unwrap_or_else(|| ".".into());
        std::fs::read_dir(&directory).map_err(|error| format!("cannot enter '{}': {error}", directory.display()))?;
        if !directory.join(&program).is_file() {
            return Err(format!("'{}' is no file", directory.join(&program).display()));
        }
        std::env::set_current_dir(&directory)
            .map_err(|error| format!("cannot enter '{}': {error}", directory.display()))?;
        Ok(Launch { program, args })
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    std::thread::Builder::new().name("perigord-debug".into()).spawn(work).map(drop)
}

impl Debugger {
    /// Serves one client on a stream of the host's. A thread reads `input` until it ends.
    pub fn on_stream(input: impl Read + Send + 'static, output: impl Write + Send + 'static) -> io::Result<Debugger> {
        Debugger::serving(Arc::default(), input, output)
    }

    fn serving(
        link: Arc<Link>,
        input: impl Read + Send + 'static,
        output: impl Write + Send + 'static,
    ) -> io::Result<Debugger> {
        link.set_writer(Some(Box::new(output)));
        let debugger = Debugger { link: link.clone(), port: None };
        spawn(move || {
            client::serve(&link, input, false);
            link.change(|state| state.is_closed = true);
        })?;
        Ok(debugger)
    }

    /// Listens on `127.0.0.1` for one client at a time, as long as its engine lives. With 0, the system picks the port.
    ///
    /// Any user of the machine can connect, and can then do whatever a script can.
    pub fn on_loopback(port: u16) -> io::Result<Debugger> {
        let (listener, link) = (TcpListener::bind((Ipv4Addr::LOCALHOST, port))?, Arc::<Link>::default());
        let connection = Arc::<Mutex<_>>::default();
        let port = Port { number: listener.local_addr()?.port(), link: link.clone(), connection: connection.clone() };
        let debugger = Debugger { link: link.clone(), port: Some(Arc::new(port)) };
        spawn(move || {
            for stream in listener.incoming().take_while(|_| !link.state().is_closed).flatten() {
                let (Ok(writer), Ok(kept)) = (stream.try_clone(), stream.try_clone()) else { continue };
                let _ = stream.set_nodelay(true);
                *lock(&connection) = Some(kept);
                link.set_writer(Some(Box::new(writer)));
                if !link.state().is_closed {
                    client::serve(&link, &stream, true);
                }
                let _ = stream.shutdown(Shutdown::Both);
                link.set_writer(None);
            }
        })?;
        Ok(debugger)
    }

    /// The port that it listens on, if it does.
    pub fn port(&self) -> Option<u16> {
        self.port.as_ref().map(|port| port.number)
    }

    /// Has the first script from a file wait until a client has set its breakpoints, or has gone.
    #[must_use]
    pub fn waiting_for_client(self) -> Debugger {
        self.link.state().waits_for_client = true;
        self
    }

    /// Has it debug the first engine that is made with these options.
    pub fn attach(self, options: &mut Options) {
        // The options live as long as the engine, and hold the port for it.
        options.observe(move || self.session());
    }

    fn session(&self) -> Session {
        Session::new(self.link.clone())
    }

    /// Serves a client on the standard streams. What the process writes to those becomes events.
    #[doc(hidden)]
    pub fn for_command() -> io::Result<Debugger> {
        signals::survive_sigpipe();
        let (streams, link) = (redirect::take_standard_streams()?, Arc::<Link>::default());
        link.output.get_or_init(|| Output::new(streams.printed, streams.complained));
        for index in 0..Output::STREAMS {
            let link = link.clone();
            spawn(move || link.output.wait().follow(index, &link))?;
        }
        link.state().waits_for_client = true;
        Debugger::serving(link, streams.input, streams.output)
    }

    /// Waits for the client's `launch`. It gives none if the client has gone instead.
    #[doc(hidden)]
    pub fn launch(&self) -> Option<Launch> {
        self.link.wait_until(|state| state.has_started || state.is_closed).launch.take()
    }

    /// Tells the client that the program has ended with this status.
    #[doc(hidden)]
    pub fn finish(&self, status: i32) {
        self.link.end(Some(status));
    }
}
