//! What lets a person walk away: leaving the terminal, ending by a time, and following or stopping what runs.

pub mod detach;
pub mod duty;
pub mod follow;
pub mod until;
