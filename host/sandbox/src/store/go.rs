//! The state that the host keeps for one worker of a Go provider: its tasks and its connections.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::FutureExt;
use futures::future::RemoteHandle;
use tokio::sync::OwnedMutexGuard;
use tokio::time::Instant;

use crate::bindings::go::host::{Connection, Task};
use crate::bindings::http::Response;
use crate::error::HostError;
use crate::net::{BodyReservation, DuplexConnection};

/// What a task has produced.
pub(crate) enum TaskOutput {
    Response(Response, BodyReservation),
    Connected(DuplexConnection),
    Received(Vec<u8>, BodyReservation),
    Locked(OwnedMutexGuard<()>),
    Nothing,
}

type TaskResult = Result<TaskOutput, HostError>;

/// A Go provider's part of its store. For any other provider it stays empty.
#[derive(Default)]
pub(crate) struct GoState {
    /// The number of the latest task or connection.
    last_number: u32,
    /// The tasks of the current operation whose events the guest has not had yet.
    tasks: BTreeMap<Task, RemoteHandle<TaskResult>>,
    /// Such tasks of earlier operations, with the bytes that they read, if they did.
    earlier_tasks: BTreeMap<Task, Option<TaskResult>>,
    connections: BTreeMap<Connection, Arc<DuplexConnection>>,
    /// The lock that stands in for the provider's mutexes, while the guest holds it.
    pub(crate) writer_lock: Option<OwnedMutexGuard<()>>,
    pub(crate) stop_requested_at: Option<Instant>,
    /// Whether the guest has been told to stop.
    pub(crate) has_stopped: bool,
    /// Why the latest request of this operation shows nothing about an object, if that is so.
    pub(crate) doubt: Option<String>,
}

impl GoState {
    fn next_number(&mut self) -> u32 {
        self.last_number = self.last_number.wrapping_add(1);
        self.last_number
    }

    pub(crate) fn add_task(&mut self, handle: RemoteHandle<TaskResult>) -> Task {
        let task = self.next_number();
        self.tasks.insert(task, handle);
        task
    }

    pub(crate) fn task_count(&self) -> usize {
        self.tasks.len() + self.earlier_tasks.len()
    }

    pub(crate) fn abandon_task(&mut self, task: Task) {
        self.tasks.remove(&task);
        self.earlier_tasks.remove(&task);
    }

    /// Takes a task that has ended. Its result is `None` if its operation ended first.
    pub(crate) fn poll_tasks(&mut self, context: &mut Context) -> Poll<(Task, Option<TaskResult>)> {
        if let Some(earlier) = self.earlier_tasks.pop_first() {
            return Poll::Ready(earlier);
        }
        let ended = self.tasks.iter_mut().find_map(|(task, handle)| match handle.poll_unpin(context) {
            Poll::Ready(result) => Some((*task, Some(result))),
            Poll::Pending => None,
        });
        let Some((task, result)) = ended else { return Poll::Pending };
        self.tasks.remove(&task);
        Poll::Ready((task, result))
    }

    /// Notes that nothing is known until a server has answered. The provider may give up on its request first.
    pub(crate) fn expect_answer(&mut self) {
        self.doubt.get_or_insert_with(|| "the server did not answer".to_owned());
    }

    pub(crate) fn add_connection(&mut self, connection: DuplexConnection) -> Connection {
        let number = self.next_number();
        self.connections.insert(number, Arc::new(connection));
        number
    }

    /// Returns an open connection, and ends the guest if there is none with this number.
    pub(crate) fn connection(&self, number: Connection) -> wasmtime::Result<Arc<DuplexConnection>> {
        self.connections.get(&number).cloned().ok_or_else(|| wasmtime::format_err!("it used a closed connection"))
    }

    pub(crate) fn close_connection(&mut self, number: Connection) {
        self.connections.remove(&number);
    }

    /// Returns whether a task is using a connection whose server owes an answer.
    pub(crate) fn awaits_answer_on_connection(&self) -> bool {
        self.connections.values().any(|connection| Arc::strong_count(connection) > 1 && connection.awaits_answer())
    }

    /// Ends the tasks of the current operation, and releases its lock. Connections stay open.
    ///
    /// Bytes that have been read are kept for the guest, since its connection would be corrupt without them.
    pub(super) fn end_operation(&mut self) {
        for (task, handle) in std::mem::take(&mut self.tasks) {
            let received = handle.now_or_never().filter(|result| matches!(result, Ok(TaskOutput::Received(..))));
            self.earlier_tasks.insert(task, received);
        }
        self.writer_lock = None;
    }
}
