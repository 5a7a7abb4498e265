//! Files as editors save them.
