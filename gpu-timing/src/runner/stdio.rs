//! Takes a standard stream for the caller alone, and leaves another in its place for the rest of the process.

use std::io;

pub(super) use system::Taken;

/// What the rest of the process prints goes to stderr from now on.
pub(super) fn take_stdout() -> io::Result<Taken> {
    let _ = io::Write::flush(&mut io::stdout());
    system::take_stdout()
}

/// The rest of the process finds stdin at its end from now on.
pub(super) fn take_stdin() -> io::Result<Taken> {
    let (nothing, _) = io::pipe()?;
    system::take_stdin(&nothing)
}

// filedescriptor serves Unix too, but it would add a second version of syn to every build.
#[cfg(unix)]
mod system {
    use std::io;
    use std::os::fd::AsFd;

    pub type Taken = std::fs::File;

    pub fn take_stdout() -> io::Result<Taken> {
        let taken = io::stdout().as_fd().try_clone_to_owned()?;
        rustix::stdio::dup2_stdout(io::stderr())?;
        Ok(taken.into())
    }

    pub fn take_stdin(replacement: &io::PipeReader) -> io::Result<Taken> {
        let taken = io::stdin().as_fd().try_clone_to_owned()?;
        rustix::stdio::dup2_stdin(replacement)?;
        Ok(taken.into())
    }
}

#[cfg(windows)]
mod system {
    use std::io;

    use filedescriptor::StdioDescriptor;

    pub type Taken = filedescriptor::FileDescriptor;

    pub fn take_stdout() -> io::Result<Taken> {
        Taken::redirect_stdio(&io::stderr(), StdioDescriptor::Stdout).map_err(io::Error::other)
    }

    pub fn take_stdin(replacement: &io::PipeReader) -> io::Result<Taken> {
        Taken::redirect_stdio(replacement, StdioDescriptor::Stdin).map_err(io::Error::other)
    }
}
