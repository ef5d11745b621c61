//! What providers send and take: streams, messages and errors. Pure, and shared with the built-in agent.

mod assemble;
pub(super) mod condense;
mod dialect;
pub mod faults;
mod message;
pub mod sse;

pub use self::assemble::Said;
pub use self::dialect::Dialect;
pub use self::message::{Message, Stop, Tool, ToolCall, Turn, items, messages_in, text_of, tools_in};
