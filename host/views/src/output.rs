//! Where a command sends what it has rendered.

/// The user's terminal, or whatever stands in for it. Only the command line implements this, so only it prints.
pub trait Output: Send + Sync {
    /// Writes a rendered result to stdout.
    fn print(&self, text: &str);

    /// Writes data to stdout: byte for byte to a program, and made harmless to a terminal.
    fn print_data(&self, data: &str);

    /// Writes rendered progress, questions or diagnostics to stderr.
    fn say(&self, text: &str);

    /// Sets what comes next apart from what came before, if anything did.
    fn new_paragraph(&self);
}
