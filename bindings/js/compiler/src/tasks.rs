//! Runs each call as a future, which JavaScript resumes until it is done.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    pin::Pin,
    task::{Context, Poll, Waker},
};

use kernelgraph::{Error, ErrorKind, Result, internal::queries};
use serde_json::json;

use crate::{calls, message::Message};

type Task = Pin<Box<dyn Future<Output = Result<Message>>>>;

thread_local! {
    static TASKS: RefCell<BTreeMap<u64, Task>> = RefCell::default();
    /// The answer for the task that is being polled, and then its next question.
    static MAILBOX: Cell<Option<Message>> = Cell::default();
    static NOW: Cell<f64> = Cell::default();
}

/// Starts, resumes or abandons the task that a message numbers.
pub fn step(message: Message, now: f64) -> Message {
    NOW.set(now);
    let number = message.json["task"].as_u64().unwrap_or(0);
    let mut task = match TASKS.with_borrow_mut(|tasks| tasks.remove(&number)) {
        _ if message.json["call"] == "abandon" => return json!({ "done": null }).into(),
        None => Box::pin(calls::call(message)),
        Some(task) => {
            MAILBOX.set(message.json.get("answer").is_some().then_some(message));
            task
        }
    };
    let (key, Message { json, arrays }) =
        match task.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(Ok(reply)) => ("done", reply),
            Poll::Ready(Err(error)) => ("error", queries::error(&error).into()),
            Poll::Pending => {
                TASKS.with_borrow_mut(|tasks| tasks.insert(number, task));
                ("question", MAILBOX.take().unwrap_or_default())
            }
        };
    let json = [(key, json)].into_iter().collect();
    Message { json, arrays }
}

/// The time in seconds when the task was last resumed.
pub fn now() -> f64 {
    NOW.get()
}

/// Has JavaScript do something, and gives its answer or its error.
pub async fn ask(question: serde_json::Value) -> Result<Message> {
    let mut question = Some(Message::from(question));
    let answer = std::future::poll_fn(|_| match MAILBOX.replace(question.take()) {
        Some(answer) => Poll::Ready(answer),
        None => Poll::Pending,
    });
    let Message { mut json, arrays } = answer.await;
    match json["failure"].as_str() {
        Some(message) => Err(Error::new(ErrorKind::Device, message)),
        None => Ok(Message {
            json: json["answer"].take(),
            arrays,
        }),
    }
}
