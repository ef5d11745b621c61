//! What providers send and take: streams, messages and errors. Pure, and shared with the built-in agent.

mod assemble;
pub(super) mod condense;
mod dialect;
pub(crate) mod faults;
mod message;
pub(crate) mod sse;

pub(crate) use self::assemble::Said;
pub(crate) use self::dialect::Dialect;
pub(crate) use self::message::{Message, Stop, Tool, ToolCall, Turn, items, messages_in, text_of, tools_in};
