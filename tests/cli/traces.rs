//! What a run tells of how its script went.
