//! A table, in no style yet.

pub struct Table {
    pub title: String,
    pub header: Vec<String>,
    /// How many of the columns, from the left, hold words and not figures.
    pub labels: usize,
    pub rows: Vec<Vec<String>>,
    pub notes: Vec<String>,
}

impl Table {
    pub fn new<H: ToString>(
        title: impl ToString,
        header: impl IntoIterator<Item = H>,
        rows: impl IntoIterator<Item = impl Into<Vec<String>>>,
    ) -> Self {
        Self {
            title: title.to_string(),
            header: header.into_iter().map(|name| name.to_string()).collect(),
            labels: 1,
            rows: rows.into_iter().map(Into::into).collect(),
            notes: Vec::new(),
        }
    }
}
