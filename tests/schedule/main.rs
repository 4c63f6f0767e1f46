//! Memos, through the service's public methods, on a real database and a made-up clock.

mod changes;
mod clock_steps;
mod jobs;
mod rig;
mod times;
mod watchers;
mod year;
