//! The standard streams, written by a thread of their own. A reader that stalls must not stop heartbeats or signals.

use std::io::Write;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

const BACKED_UP_AT: usize = 16 << 20;

static QUEUE: OnceLock<Sender<(Stream, String)>> = OnceLock::new();
static UNWRITTEN: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy)]
pub enum Stream {
    Out,
    Err,
}

fn write_now(stream: Stream, text: &str) {
    let _ = match stream {
        Stream::Out => std::io::stdout().write_all(text.as_bytes()).and_then(|()| std::io::stdout().flush()),
        Stream::Err => std::io::stderr().write_all(text.as_bytes()),
    };
}

/// From now on, `write` never waits. The process must not end before `drained`.
pub fn detach() {
    QUEUE.get_or_init(|| {
        let (sender, receiver) = mpsc::channel::<(Stream, String)>();
        std::thread::spawn(|| {
            for (stream, text) in receiver {
                write_now(stream, &text);
                UNWRITTEN.fetch_sub(text.len(), Ordering::SeqCst);
            }
        });
        sender
    });
}

pub fn write(stream: Stream, text: &str) {
    let Some(queue) = QUEUE.get() else { return write_now(stream, text) };
    UNWRITTEN.fetch_add(text.len(), Ordering::SeqCst);
    let _ = queue.send((stream, text.into()));
}

/// Whether much output is waiting. A writer that can wait should then, so that memory stays bounded.
pub fn is_backed_up() -> bool {
    UNWRITTEN.load(Ordering::SeqCst) > BACKED_UP_AT
}

pub async fn drained() {
    while UNWRITTEN.load(Ordering::SeqCst) > 0 {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}
