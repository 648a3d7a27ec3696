//! A child process that can be measured, and that ends when dropped.

use std::{
    fs,
    net::{SocketAddr, TcpListener},
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use nix::{time::clock_getcpuclockid, unistd::Pid};
use tokio::{net::TcpStream, time::sleep};

pub struct Process(Child);

impl Process {
    pub fn spawn(command: &mut Command, input: impl Into<Stdio>) -> Result<Self> {
        let child = command.stdin(input).stdout(Stdio::piped()).spawn();
        Ok(Self(child.with_context(|| format!("cannot start {}", command.get_program().display()))?))
    }

    /// Starts a server and waits until it accepts connections.
    pub async fn listening(command: &mut Command, address: SocketAddr) -> Result<Self> {
        let (mut process, start) = (Self::spawn(command, Stdio::null())?, Instant::now());
        while TcpStream::connect(address).await.is_err() {
            if let Some(status) = process.0.try_wait()? {
                bail!("{command:?} ended with {status}");
            }
            ensure!(start.elapsed() < Duration::from_secs(30), "{command:?} is not listening");
            sleep(Duration::from_millis(10)).await;
        }
        Ok(process)
    }

    pub fn input(&mut self) -> ChildStdin {
        self.0.stdin.take().expect("input is piped and taken once")
    }

    pub fn output(&mut self) -> ChildStdout {
        self.0.stdout.take().expect("output is piped and taken once")
    }

    /// User and system time of all threads, ended ones too, to the nanosecond. Children are not counted.
    pub fn cpu(&self) -> Result<Duration> {
        Ok(clock_getcpuclockid(Pid::from_raw(self.0.id().try_into()?))?.now()?.into())
    }

    /// The largest resident size so far, in bytes.
    pub fn peak_memory(&self) -> Result<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id()))?;
        let field = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("the process has ended")?;
        Ok(field.trim_end_matches("kB").trim().parse::<u64>()? * 1024)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?)
}
