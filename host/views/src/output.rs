//! The destination of everything that a command prints.

/// The user's terminal, or whatever stands in for it. Only the `cli` crate implements this trait, so only it prints.
pub trait Output: Send + Sync {
    /// Writes a rendered result to stdout.
    fn print(&self, text: &str);

    /// Writes data to stdout. A program gets it byte for byte, and a terminal gets it without harmful control
    /// characters.
    fn print_data(&self, data: &str);

    /// Writes rendered progress, questions or diagnostics to stderr.
    fn print_stderr(&self, text: &str);

    /// Separates the next output from any earlier output with a blank line.
    fn new_paragraph(&self);
}
