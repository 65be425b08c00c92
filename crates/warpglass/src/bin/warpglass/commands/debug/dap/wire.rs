//! The Debug Adapter Protocol's messages: JSON, each after a header that gives its length.

use std::io::{self, BufRead, Read, Write};
use std::sync::{Arc, Mutex, PoisonError};

use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
pub struct DapRequest {
    seq: u64,
    #[serde(default)]
    pub command: String,
    #[serde(default)]
    pub arguments: Value,
}

/// None at the end of the input, or of its sense.
pub fn read(input: &mut impl BufRead) -> Option<DapRequest> {
    let headers = input.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let length = headers.filter_map(|line| line.strip_prefix("Content-Length:")?.trim().parse().ok()).last()?;
    let mut body = Vec::new();
    input.take(length).read_to_end(&mut body).ok()?;
    serde_json::from_slice(&body).ok()
}

/// Standard output, for any thread. It holds the number of the last message.
#[derive(Clone, Default)]
pub struct DapOutput(Arc<Mutex<u64>>);

impl DapOutput {
    pub fn respond(&self, request: &DapRequest, outcome: Result<Value, String>) {
        let mut response = match outcome {
            // Helix takes even an empty one for a failure, where the protocol gives none.
            Ok(Value::Null) => json!({ "success": true }),
            Ok(body) => json!({ "success": true, "body": body }),
            Err(message) => json!({ "success": false, "message": message, "body": {} }),
        };
        response["request_seq"] = request.seq.into();
        response["command"] = request.command.as_str().into();
        self.send("response", response);
    }

    pub fn event(&self, event: &str, body: Value) {
        self.send("event", json!({ "event": event, "body": body }));
    }

    pub fn print(&self, category: &str, text: &str) {
        self.event("output", json!({ "category": category, "output": text }));
    }

    fn send(&self, kind: &str, mut message: Value) {
        let mut number = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *number += 1;
        message["seq"] = (*number).into();
        message["type"] = kind.into();
        let text = message.to_string();
        let mut output = io::stdout().lock();
        // An editor that has gone has closed our input too.
        _ = write!(output, "Content-Length: {}\r\n\r\n{text}", text.len()).and_then(|()| output.flush());
    }
}
