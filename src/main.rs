mod agent;
mod config;
mod error;
mod gate;
mod model;
mod store;
mod sys;
mod workspace;
fn main() {}
