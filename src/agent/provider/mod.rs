//! From a model's name to an endpoint and the user's credentials for it.

mod lookup;
pub(crate) mod table;

pub(crate) use self::lookup::{Offer, Provider, Route, Saved, saved_login, saved_text};
