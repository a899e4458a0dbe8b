//! The function `wait`, in which a Go provider spends the time when none of its goroutines can run.

use std::future::poll_fn;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use crate::bindings::go::host::{Event, Success, Task};
use crate::error::HostError;
use crate::store::StoreData;
use crate::store::go::TaskOutput;

/// How long a stop waits for the answer to a change. The provider needs the rest of its grace period to return.
const MAX_WAIT_FOR_ANSWER: Duration = Duration::from_secs(4);

/// The longest sleep that a dry run sits out.
const MAX_SLEEP_IN_DRY_RUN: Duration = Duration::from_millis(600);

impl StoreData {
    /// Waits for a task to end, for a request to stop, or for `timeout`.
    pub(super) async fn next_event(&mut self, timeout: Duration) -> Event {
        // Some writes exist only to wait, and a plan must not wait with them. Under rules, their requests matter more.
        if let Some(dry_run) = self.operation.dry_run()
            && self.go.task_count() == 0
            && timeout > MAX_SLEEP_IN_DRY_RUN
            && self.operation.grants().allow.http.is_empty()
        {
            return dry_run.finish().await;
        }
        let stop_request = self.activity.stop_request().clone();
        if timeout.is_zero() {
            self.activity.yield_now().await;
        }
        let timeout = sleep(timeout);
        tokio::pin!(timeout);
        loop {
            let stop_time = self.stop_time();
            tokio::select! {
                biased;
                (task, result) = poll_fn(|context| self.go.poll_tasks(context)) => return self.deliver(task, result),
                () = sleep_until(stop_time.unwrap_or_else(Instant::now)), if stop_time.is_some() => {
                    self.go.has_stopped = true;
                    return Event::Stop;
                }
                () = stop_request.cancelled(), if self.go.stop_requested_at.is_none() => {
                    self.go.stop_requested_at = Some(Instant::now());
                }
                () = &mut timeout => return Event::Timeout,
            }
        }
    }

    /// Returns when the guest is to be told to stop, if it is. The answer to a change that has been sent comes first,
    /// since that may hold the id of a new object.
    fn stop_time(&self) -> Option<Instant> {
        let requested_at = self.go.stop_requested_at.filter(|_| !self.go.has_stopped)?;
        let awaits_answer = self.activity.has_write_in_flight() || self.go.awaits_answer_on_connection();
        Some(if awaits_answer { requested_at + MAX_WAIT_FOR_ANSWER } else { requested_at })
    }

    /// Turns the result of a task into the event that tells the guest about it.
    fn deliver(&mut self, task: Task, result: Option<Result<TaskOutput, HostError>>) -> Event {
        let output = match result {
            Some(Ok(output)) => output,
            Some(Err(error)) => {
                self.activity.set_last_error(Some(self.operation.sanitize(&error.message)));
                self.go.doubt = Some(error.message.clone());
                self.set_last_request_error(Some(error.clone()));
                return Event::Failed((task, self.record_error(error)));
            }
            None => {
                let message = "the operation that began this request has ended".to_owned();
                return Event::Failed((task, crate::bindings::types::Error { code: "ended".into(), message }));
            }
        };
        let mut success = Success { task, number: 0, headers: Vec::new(), bytes: Vec::new() };
        match output {
            TaskOutput::Response(response, _reservation) => {
                let status = response.status;
                let is_inconclusive = matches!(status, 300..=399 | 401 | 403 | 407 | 408 | 429 | 500..);
                self.note_answer(is_inconclusive.then(|| format!("the server answered {status}")));
                success = Success { task, number: status.into(), headers: response.headers, bytes: response.body };
            }
            TaskOutput::Received(bytes, _reservation) => {
                // A server that hangs up after it has answered has said all that it had to say.
                if !bytes.is_empty() {
                    self.note_answer(None);
                }
                success.bytes = bytes;
            }
            TaskOutput::Connected(connection) => success.number = self.go.add_connection(connection),
            TaskOutput::Locked(guard) => self.go.writer_lock = Some(guard),
            TaskOutput::Nothing => {}
        }
        Event::Succeeded(success)
    }

    /// Notes that a server has answered. `doubt` says why the answer shows nothing about an object, if that is so.
    fn note_answer(&mut self, doubt: Option<String>) {
        self.activity.set_last_error(doubt.clone());
        self.set_last_request_error(None);
        self.go.doubt = doubt;
    }
}
