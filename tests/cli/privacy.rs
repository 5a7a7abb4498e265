//! What must stay out of records and published text.
