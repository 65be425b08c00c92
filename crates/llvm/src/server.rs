//! LLVM in a process of its own.
//!
//! Inside the user's program, LLVM could clash with a copy that the program loads, would crash it by exiting in the
//! middle of a compilation, and could not be abandoned. So the `warpglass` command serves compilations over a pipe.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Signal, set_parent_process_death_signal};

use crate::{Error, Llvm};

/// The hidden subcommand that calls [`serve`].
pub const SUBCOMMAND: &str = "llvm-server";

/// A message is one of these bytes, a length and that many bytes.
const DATA: u8 = 0;
const FAILURE: u8 = 1;

fn send(pipe: &mut impl Write, kind: u8, bytes: &[u8]) -> io::Result<()> {
    [&[kind][..], &(bytes.len() as u64).to_le_bytes(), bytes].into_iter().try_for_each(|part| pipe.write_all(part))?;
    pipe.flush()
}

fn receive(pipe: &mut impl Read) -> io::Result<(u8, Vec<u8>)> {
    let mut header = [0; 9];
    let mut bytes = Vec::new();
    pipe.read_exact(&mut header)?;
    let [kind, length @ ..] = header;
    let length = u64::from_le_bytes(length);
    let is_whole = pipe.take(length).read_to_end(&mut bytes)? as u64 == length;
    if is_whole { Ok((kind, bytes)) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

/// Answers each text on standard input with an object file on standard output, until the input ends.
pub fn serve() -> io::Result<()> {
    // Else a long compilation would outlive the program that wanted it.
    _ = set_parent_process_death_signal(Some(Signal::KILL));
    // A program that ended before that sends no signal.
    if input_is_closed() {
        return Ok(());
    }
    let mut llvm = Llvm::find();
    let mut input = io::stdin().lock();
    let mut output = io::stdout().lock();
    while let Ok((_, text)) = receive(&mut input) {
        let llvm = llvm.as_mut().map_err(|error| error.to_string());
        match llvm.and_then(|llvm| llvm.compile(&String::from_utf8_lossy(&text)).map_err(|error| error.to_string())) {
            Ok(object) => send(&mut output, DATA, &object)?,
            Err(message) => send(&mut output, FAILURE, message.as_bytes())?,
        }
    }
    Ok(())
}

fn input_is_closed() -> bool {
    let stdin = io::stdin();
    let mut input = [PollFd::new(&stdin, PollFlags::empty())];
    poll(&mut input, Some(&Timespec::default())).is_ok() && input[0].revents().contains(PollFlags::HUP)
}

/// A running server. It dies with the thread that started it.
pub struct Server(Child);

impl Server {
    pub fn start(command: &Path) -> Result<Server, Error> {
        let mut server = Command::new(command);
        server
            .arg(SUBCOMMAND)
            .env_remove("LD_PRELOAD")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        server.process_group(0).spawn().map(Server).map_err(|cause| Error::Server { command: command.into(), cause })
    }

    /// The outer error means that the server is gone.
    pub fn compile(&mut self, text: &str) -> io::Result<Result<Vec<u8>, Error>> {
        let (Some(input), Some(output)) = (&mut self.0.stdin, &mut self.0.stdout) else {
            unreachable!("both are piped")
        };
        send(input, DATA, text.as_bytes())?;
        Ok(match receive(output)? {
            (DATA, object) => Ok(object),
            (_, message) => Err(Error::Remote(String::from_utf8_lossy(&message).into())),
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // It may be gone already.
        _ = (self.0.kill(), self.0.wait());
    }
}
