//! The provider's address and the user's credentials for it. They stay on the host, and are renewed there.

mod aws;
mod cursor;
mod grant;
pub(crate) mod login;
mod upstream;

pub(crate) use self::aws::AwsSigner;
pub(crate) use self::cursor::{CURSOR_KEY_EXCHANGE, CursorKey};
pub(super) use self::grant::{shown, unreachable};
pub use self::upstream::{Auth, Upstream};
pub(super) use self::upstream::{Outgoing, token_in};
