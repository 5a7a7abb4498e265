//! What stays private: telling a credential, keeping it out of a record, and publishing a record.

pub mod credentials;
pub mod detection;
pub mod masking;
pub mod private_files;
pub mod publishing;
pub mod spellings;
