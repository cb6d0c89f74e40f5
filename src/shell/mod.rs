//! Reads a command line: its syntax, the jobs that it runs, and what each of them does.

mod folders;
mod job;
mod likeness;
mod parse;
mod stage;

pub use job::{
    Job, is_assignment, is_cosmetic, is_flag, is_known_program, line_of, line_runs, unquoted, without_headings,
};
pub use parse::{Link, brace_choices, shell_word};
pub use stage::{MAX_COMMAND, MAX_STAGES, Stage, is_cut, stages, with_variables};
