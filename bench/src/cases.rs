//! The rows of the table: what is measured, on which route, under which load.

use std::fmt;

use clap::ValueEnum;

use self::{Route::*, Transport::*};
use crate::{subject::Subject, work::Work};

pub const CASES: &[Case] = &[
    case(Gateway(Http, Http), Work::Small, 1),
    case(Gateway(Http, Http), Work::Small, 32),
    case(Gateway(Http, Stdio), Work::Small, 1),
    case(Gateway(Http, Stdio), Work::Small, 32),
    case(Gateway(Stdio, Stdio), Work::Small, 1),
    case(Gateway(Http, Http), Work::Text, 1),
    case(Gateway(Http, Http), Work::BareRows, 1),
    case(Gateway(Http, Http), Work::List, 1),
    case(Server(Stdio), Work::Small, 1),
    case(Server(Stdio), Work::Small, 32),
    case(Server(Http), Work::Small, 1),
    case(Server(Http), Work::Small, 32),
    case(Server(Http), Work::Text, 1),
    case(Server(Http), Work::Rows, 1),
    case(Server(Http), Work::List, 1),
    case(Client(Stdio), Work::Small, 1),
    case(Client(Http), Work::Small, 1),
];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Group {
    Gateway,
    Server,
    Client,
}

#[derive(Clone, Copy)]
pub enum Transport {
    Stdio,
    Http,
}

#[derive(Clone, Copy)]
pub enum Route {
    /// From the client's transport to the server's.
    Gateway(Transport, Transport),
    Server(Transport),
    Client(Transport),
}

pub struct Case {
    pub route: Route,
    pub work: Work,
    /// Calls at a time. On HTTP each has a connection of its own.
    pub in_flight: usize,
}

const fn case(route: Route, work: Work, in_flight: usize) -> Case {
    Case { route, work, in_flight }
}

impl Route {
    pub fn group(self) -> Group {
        match self {
            Gateway(..) => Group::Gateway,
            Server(_) => Group::Server,
            Client(_) => Group::Client,
        }
    }

    pub fn subjects(self) -> impl Iterator<Item = Subject> {
        let others: &[Subject] = match self {
            Gateway(Http, Http) => &[Subject::Nginx, Subject::FastMcp],
            Gateway(Http, _) => &[Subject::Nginx],
            Gateway(Stdio, _) => &[Subject::Cats],
            Server(_) => &[Subject::TypeScript, Subject::Python],
            Client(_) => &[],
        };
        [Subject::Trunkline, Subject::Rmcp].into_iter().chain(others.iter().copied())
    }
}

impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Stdio => "stdio",
            Http => "HTTP",
        })
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.route {
            Gateway(front, back) => write!(f, "Gateway, {front} to {back}"),
            Server(transport) => write!(f, "Server, {transport}"),
            Client(transport) => write!(f, "Client, {transport}"),
        }?;
        write!(f, ": {}", self.work.label())?;
        if self.in_flight > 1 { write!(f, ", {} at once", self.in_flight) } else { Ok(()) }
    }
}
