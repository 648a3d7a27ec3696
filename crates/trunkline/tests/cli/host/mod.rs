//! Function calling, chat, sampling and OpenAPI servers.

mod chat;
mod functions;
mod openapi;
mod sampling;
mod scripted;
