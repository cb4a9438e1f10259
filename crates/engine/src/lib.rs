//! Supervises the processes of jobs on this host.
