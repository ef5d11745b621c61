//! What a model costs and how much it takes, from `models.jsonl`. A run keeps the price that it used.
//!
//! The file's first line says where its facts are from and when. Each other line is `[provider, model, listing]`.

use std::collections::BTreeMap;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

const TABLE: &str = include_str!("models.jsonl");
/// A proxy or a reseller that is not listed is taken to charge what the model's maker does.
const MAKERS: [&str; 5] = ["openai", "anthropic", "gemini", "deepseek", "bedrock"];
const STANDARD_TIERS: [&str; 4] = ["default", "standard", "auto", "on_demand"];

/// In US dollars for a million tokens.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rates {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    /// For Anthropic's hour or OpenAI's twelve. Twice the input's rate where it is absent.
    pub lasting_cache_write: Option<f64>,
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tier {
    #[serde(flatten)]
    pub rates: Rates,
    /// For a long context. Where they are absent, input costs twice as much, and output half as much again.
    pub long: Option<Rates>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct OffPeak {
    pub rates: Rates,
    /// The hours of the week, in UTC from Monday's first, that begin and end each period.
    pub hours: Vec<[u8; 2]>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Price {
    #[serde(flatten)]
    pub(crate) standard: Tier,
    /// A request with more input tokens than this has a long context.
    pub(crate) long_context: Option<u64>,
    /// By the name that an answer gives.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) tiers: BTreeMap<String, Tier>,
    /// For Anthropic's `inference_geo` and `speed`, by the value that an answer gives.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) factors: BTreeMap<String, f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) off_peak: Option<OffPeak>,
    /// The table's date. Absent in a price that the user gave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) as_of: Option<Date>,
}

/// What the price of one answer depends on.
#[derive(Default)]
pub(crate) struct Bill<'a> {
    /// With the cached tokens.
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    /// With the lasting ones.
    pub cache_write: u64,
    pub lasting_cache_write: u64,
    pub tier: Option<&'a str>,
    pub factors: Vec<&'a str>,
    pub at: Timestamp,
}

impl Price {
    /// False if the answer names a tier that the table has no rates for, so that it may have cost more.
    pub(super) fn covers(&self, bill: &Bill) -> bool {
        let is_known = |tier: &str| STANDARD_TIERS.contains(&tier) || self.tiers.contains_key(tier);
        self.as_of.is_none() || bill.tier.is_none_or(is_known)
    }

    fn rates(&self, bill: &Bill) -> Rates {
        const FIRST_MONDAY: i64 = 4 * 86_400;
        let hour = ((bill.at.as_second() - FIRST_MONDAY) / 3600).rem_euclid(7 * 24) as u8;
        let is_now = |period: &&OffPeak| period.hours.iter().any(|[from, to]| (*from..*to).contains(&hour));
        if let Some(off_peak) = self.off_peak.as_ref().filter(is_now) {
            return off_peak.rates;
        }
        let Tier { rates, long } = bill.tier.and_then(|tier| self.tiers.get(tier)).unwrap_or(&self.standard);
        if self.long_context.is_none_or(|threshold| bill.input <= threshold) {
            return *rates;
        }
        long.unwrap_or(Rates {
            input: 2.0 * rates.input,
            output: 1.5 * rates.output,
            cache_read: 2.0 * rates.cache_read,
            cache_write: 2.0 * rates.cache_write,
            lasting_cache_write: rates.lasting_cache_write.map(|rate| 2.0 * rate),
        })
    }

    pub(super) fn cost(&self, bill: &Bill) -> f64 {
        let rates = self.rates(bill);
        let parts = [
            (bill.input.saturating_sub(bill.cache_read + bill.cache_write), rates.input),
            (bill.cache_read, rates.cache_read),
            (bill.cache_write.saturating_sub(bill.lasting_cache_write), rates.cache_write),
            (bill.lasting_cache_write, rates.lasting_cache_write.unwrap_or(2.0 * rates.input)),
            (bill.output, rates.output),
        ];
        let factor: f64 = bill.factors.iter().filter_map(|name| self.factors.get(*name)).product();
        parts.iter().map(|(tokens, rate)| *tokens as f64 * rate).sum::<f64>() * factor / 1e6
    }
}

impl FromStr for Price {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers: Option<Vec<f64>> = text
            .split(',')
            .map(|part| part.trim().parse().ok().filter(|price: &f64| price.is_finite() && *price >= 0.0))
            .collect();
        let rates = match numbers.as_deref() {
            Some([input, output, cache @ ..]) if cache.len() <= 2 => Rates {
                input: *input,
                output: *output,
                cache_read: *cache.first().unwrap_or(input),
                cache_write: *cache.get(1).unwrap_or(input),
                lasting_cache_write: None,
            },
            _ => return Err("write INPUT,OUTPUT[,CACHE_READ[,CACHE_WRITE]] in dollars for a million tokens".into()),
        };
        Ok(Self { standard: Tier { rates, long: None }, ..Self::default() })
    }
}

/// What the table says of one model at one provider.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Listing {
    pub price: Option<Price>,
    /// The most tokens in a request.
    pub window: Option<u64>,
    pub max_output: Option<u64>,
    pub caches: bool,
    pub retires: Option<Date>,
}

#[derive(Deserialize)]
struct Heading {
    date: Date,
}

/// In the table it is an array, in this order.
#[derive(Deserialize)]
struct Row<'a> {
    provider: &'a str,
    model: &'a str,
    #[serde(borrow)]
    listing: &'a RawValue,
}

fn rows() -> impl Iterator<Item = Row<'static>> {
    TABLE.lines().skip(1).map(|line| serde_json::from_str(line).expect("the built-in table is valid"))
}

impl Listing {
    /// Looks under each of `providers` in turn, and then under the makers. Versions are written with dots or dashes.
    pub(crate) fn of(providers: &[&str], model: &str) -> Self {
        let dashed = model.replace('.', "-");
        let namesakes: Vec<_> = rows().filter(|row| row.model.replace('.', "-") == dashed).collect();
        let mut listings = providers.iter().chain(&MAKERS).filter_map(|wanted| {
            let Row { listing, .. } = namesakes.iter().find(|row| row.provider == *wanted)?;
            Some((wanted, serde_json::from_str::<Self>(listing.get()).expect("the built-in table is valid")))
        });
        let Some((provider, first)) = listings.next() else { return Self::default() };
        // A subscription has no price of its own, and is shown at what the API would cost.
        let price = first.price.or_else(|| listings.find_map(|(_, listing)| listing.price));
        let price = price.map(|price| Price { as_of: Some(Self::date()), ..price });
        Self { price, retires: first.retires.filter(|_| providers.contains(provider)), ..first }
    }

    pub(crate) fn date() -> Date {
        let heading = TABLE.lines().next().unwrap_or_default();
        serde_json::from_str::<Heading>(heading).expect("the built-in table is valid").date
    }

    /// By the table's date.
    pub(crate) fn is_retired(&self) -> bool {
        self.retires.is_some_and(|day| day <= Self::date())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_can_be_read() {
        for Row { provider, model, listing } in rows() {
            let listing: Listing = serde_json::from_str(listing.get()).unwrap();
            let is_sound = |price: Price| price.standard.rates.cache_read <= price.standard.rates.input;
            assert!(listing.price.is_none_or(is_sound), "{provider} {model}");
        }
    }

    #[test]
    fn a_model_has_its_providers_price_or_else_its_makers() {
        let table = [
            ("bedrock", "global.anthropic.claude-sonnet-4-6", 3.0),
            ("bedrock", "us.anthropic.claude-sonnet-4-6", 3.3),
            ("bedrock", "us.anthropic.claude-haiku-4-5-20251001-v1:0", 1.1),
            ("openai", "claude-opus-4.8", 5.0),
            ("chatgpt", "gpt-6.2-sol", 2.0),
            ("deepseek", "deepseek-flash", 0.3),
            ("anthropic", "claude-haiku-5-5", 0.1),
        ];
        for (provider, model, input) in table {
            assert_eq!(Listing::of(&[provider], model).price.unwrap().standard.rates.input, input, "{model}");
        }
        for model in ["gemini-4-carbon", "claude-fable-5-1", "gpt-6.1-terra"] {
            assert!(Listing::of(&[], model).price.is_some(), "{model}");
        }
    }

    #[test]
    fn deepseek_is_cheaper_off_peak() {
        let price = Listing::of(&[], "deepseek-flash").price.unwrap();
        let cost = |at: &str| price.cost(&Bill { input: 1_000_000, at: at.parse().unwrap(), ..Bill::default() });
        let (monday_peak, monday_noon, sunday) = ("2027-01-04T02:00Z", "2027-01-04T12:00Z", "2027-01-03T02:00Z");
        assert_eq!([monday_peak, monday_noon, sunday].map(cost), [0.3, 0.15, 0.15]);
    }

    #[test]
    fn a_price_that_an_earlier_release_stored_is_kept_as_it_is() {
        let stored = r#"{"input":5.0,"output":30.0,"cache_read":0.5,"cache_write":5.0,"long_context":272000}"#;
        let price: Price = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_string(&price).unwrap(), stored);
        assert_eq!(price.cost(&Bill { input: 300_000, output: 1000, ..Bill::default() }), 3.045);
    }
}
