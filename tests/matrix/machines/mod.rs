//! Other machines, made from Debian's packages. Each has its own engines, and ends when it is dropped.

mod account;
mod debian;
mod disk;
mod private_host;
mod virtual_machine;

pub use self::{
    account::{MAIN_JOB, Part},
    debian::trixie,
    private_host::{PrivateHost, REGISTRY},
    virtual_machine::VirtualMachine,
};
