//! The requests that only look: at the thread, its calls and its values.

use remote::{DebugRequest, Reply, ShownValue};
use report::text::file_name;
use serde_json::{Value, json};

use super::{Adapter, THREAD};
use crate::commands::debug::client::{ClientEvent, ClientResult};
use crate::commands::debug::grammar::{self, DebuggerCommand};
use crate::commands::debug::shell::whereabouts;

/// Something whose parts the editor may ask for, until the next stop. Its number is its position, from 1.
#[derive(Clone)]
pub struct Reference {
    frame: usize,
    /// None for the frame's variables.
    expression: Option<String>,
}

impl Adapter {
    pub(super) fn look(&mut self, command: &str, arguments: &Value) -> ClientResult<Value> {
        // Some editors take the id 0 for none.
        let frame = arguments["frameId"].as_u64().unwrap_or(1).saturating_sub(1) as usize;
        match command {
            "threads" => {
                let name = self.stop.as_deref().map_or_else(|| "GPU".to_owned(), whereabouts);
                Ok(json!({ "threads": [{ "id": THREAD, "name": name }] }))
            }
            "stackTrace" => self.stack(arguments),
            "scopes" => {
                let number = self.refer(Reference { frame, expression: None });
                Ok(json!({ "scopes": [{ "name": "Locals", "variablesReference": number, "expensive": false }] }))
            }
            "variables" => {
                let (frame, parts) = self.parts(arguments)?;
                Ok(json!({ "variables": parts.iter().map(|part| self.variable(part, frame)).collect::<Vec<_>>() }))
            }
            "dataBreakpointInfo" => {
                let name = arguments["name"].as_str().unwrap_or_default();
                let parts = self.parts(arguments).map(|(_, parts)| parts).unwrap_or_default();
                let expression = parts.iter().find(|part| part.label == name).map_or(name, |part| &part.expression);
                Ok(json!({ "dataId": expression, "description": expression, "accessTypes": ["write"] }))
            }
            "evaluate" => {
                let text = arguments["expression"].as_str().unwrap_or_default();
                if arguments["context"] == "repl" || arguments["context"].is_null() {
                    self.console(text, frame)
                } else {
                    self.evaluate(text, frame, false)
                }
            }
            _ => Err(format!("The request `{command}` is not supported.")),
        }
    }

    fn stack(&mut self, arguments: &Value) -> ClientResult<Value> {
        let frames = self.client.frames()?;
        let describe = |(id, frame): (u32, &report::Frame)| {
            let source = json!({ "name": file_name(&frame.file), "path": frame.file });
            json!({ "id": id, "name": frame.function, "source": source, "line": frame.line, "column": 1 })
        };
        let start = arguments["startFrame"].as_u64().unwrap_or(0) as usize;
        let levels = arguments["levels"].as_u64().filter(|&levels| levels > 0).unwrap_or(u64::MAX) as usize;
        let wanted: Vec<Value> = (1..).zip(&frames).skip(start).take(levels).map(describe).collect();
        Ok(json!({ "stackFrames": wanted, "totalFrames": frames.len() }))
    }

    fn refer(&mut self, reference: Reference) -> usize {
        self.references.push(reference);
        self.references.len()
    }

    fn parts(&mut self, arguments: &Value) -> ClientResult<(usize, Vec<ShownValue>)> {
        let position = arguments["variablesReference"].as_u64().and_then(|number| number.checked_sub(1));
        let reference = position.and_then(|position| self.references.get(position as usize));
        let Reference { frame, expression } = reference.ok_or("That value is of an earlier stop.")?.clone();
        let request = expression
            .map_or(DebugRequest::Locals { frame }, |expression| DebugRequest::Children { expression, frame });
        Ok((frame, self.client.values(&request)?))
    }

    fn variable(&mut self, value: &ShownValue, frame: usize) -> Value {
        let reference = Reference { frame, expression: Some(value.expression.clone()) };
        json!({
            "name": value.label,
            "value": value.summary,
            "type": value.type_name,
            "evaluateName": value.expression,
            "variablesReference": if value.has_children { self.refer(reference) } else { 0 },
        })
    }

    fn evaluate(&mut self, expression: &str, frame: usize, has_room: bool) -> ClientResult<Value> {
        let value = self.client.values(&DebugRequest::Evaluate { expression: expression.to_owned(), frame })?.remove(0);
        let reference = self.variable(&value, frame)["variablesReference"].take();
        let result = if has_room { value.text.trim_start_matches('\n') } else { &value.summary };
        Ok(json!({ "result": result, "type": value.type_name, "variablesReference": reference }))
    }

    /// What the editor has no button for, by its full name. All else is an expression.
    fn console(&mut self, line: &str, frame: usize) -> ClientResult<Value> {
        let word = line.split_whitespace().next().unwrap_or_default();
        let order = grammar::parse(line).ok().filter(|_| grammar::VERBS.iter().any(|verb| verb.names[0] == word));
        let request = match order {
            Some(DebuggerCommand::Why(expression)) => DebugRequest::Why { expression, frame },
            Some(DebuggerCommand::Lanes(expression)) => DebugRequest::Lanes { expression, frame },
            Some(DebuggerCommand::Warps) => DebugRequest::Warps,
            Some(DebuggerCommand::Trace) => DebugRequest::Trace,
            Some(DebuggerCommand::Thread(Some([block, thread]))) => DebugRequest::Thread { block, thread },
            Some(DebuggerCommand::Print(expression)) => return self.evaluate(&expression, frame, true),
            _ => return self.evaluate(line, frame, true),
        };
        let text = match self.client.ask(&request)? {
            Reply::Stopped(stop) => {
                let text = whereabouts(&stop);
                self.pending = Some(ClientEvent::Stopped(stop));
                text
            }
            Reply::Text(text) => text,
            _ => String::new(),
        };
        Ok(json!({ "result": text.trim_end(), "variablesReference": 0 }))
    }
}
