//! End-to-end tests of the installed command, with real git and real subprocesses.

mod accept;
mod approval;
mod campaign;
mod checkout;
mod confinement;
mod dishonest;
mod gate_audit;
mod gates;
mod hooks;
mod input;
mod integrity;
mod layout;
mod panel;
mod planning;
mod processes;
mod repositories;
mod review;
mod setup;
mod signing;
mod storage;
mod support;
mod sync;
mod upkeep;
mod verify;
mod workspaces;
