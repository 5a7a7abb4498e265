//! Other machines, made from Debian's packages. Each has its own engines, and ends when it is dropped.

mod account;
mod cluster;
mod debian;
mod disk;
mod namespaces;
mod private_host;
mod tunnel;
mod virtual_machine;

pub use self::{
    account::{MAIN_JOB, Part},
    cluster::{Cluster, Tenant},
    debian::trixie,
    private_host::{PrivateHost, REGISTRY},
    virtual_machine::VirtualMachine,
};
