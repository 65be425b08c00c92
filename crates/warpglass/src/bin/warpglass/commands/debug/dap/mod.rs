//! `debug --dap`. The editor sees one thread: the one that is chosen. The prompt's questions work in its console.

mod looking;
mod wire;

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};

use remote::{DebugStop, Motion, Reason, StepKind};
use report::Policy;
use report::terminal::Terminal;
use serde::Deserialize;
use serde_json::{Value, json};

use super::DebugTarget;
use super::client::{ClientEvent, ClientResult, DebugClient, POLL};
use crate::commands::Command;
use crate::{CommandFailure, Result};
use looking::Reference;
use wire::{DapOutput, DapRequest};

const THREAD: u32 = 1;
const FINDINGS: &str = "findings";

/// The arguments of `launch`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DapLaunchArguments {
    /// Sources, a program, a saved launch, or the word `launch`.
    program: String,
    #[serde(default)]
    args: Vec<String>,
    /// Those of `warpglass debug`, which go before the program.
    #[serde(default)]
    options: Vec<String>,
    cwd: Option<PathBuf>,
    #[serde(default)]
    stop_on_entry: bool,
}

struct Adapter {
    client: DebugClient,
    output: DapOutput,
    configuration: Option<DapLaunchArguments>,
    is_configured: bool,
    stop: Option<Box<DebugStop>>,
    /// What is to be told once the request at hand has its response.
    pending: Option<ClientEvent>,
    references: Vec<Reference>,
    /// They pass on what the program prints.
    relays: Vec<JoinHandle<()>>,
}

pub fn serve() -> Result<u8> {
    let client = DebugClient::new(DebugTarget { words: Vec::new(), timeout: None, policy: Policy::default() })?;
    let interrupter = client.interrupter();
    let (sender, requests) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        while let Some(request) = wire::read(&mut io::stdin().lock()) {
            // The other thread may be waiting for a kernel that never ends.
            if ["pause", "disconnect", "terminate"].contains(&&*request.command) {
                interrupter.interrupt();
            }
            _ = sender.send(request);
        }
        interrupter.end_program();
    })?;
    let mut adapter = Adapter {
        client,
        output: DapOutput::default(),
        configuration: None,
        is_configured: false,
        stop: None,
        pending: None,
        references: Vec::new(),
        relays: Vec::new(),
    };
    loop {
        let is_running = adapter.client.is_alive() && !adapter.client.is_stopped();
        let received = if is_running { requests.recv_timeout(POLL) } else { requests.recv().map_err(Into::into) };
        match received {
            Ok(request) if adapter.serve(&request) => {}
            Err(RecvTimeoutError::Timeout) => adapter.pending = adapter.client.poll(),
            Ok(_) | Err(RecvTimeoutError::Disconnected) => return Ok(0),
        }
        adapter.pending.take().into_iter().for_each(|event| adapter.tell(event));
    }
}

impl Adapter {
    /// False after the last request.
    fn serve(&mut self, request: &DapRequest) -> bool {
        let outcome = self.answer(&request.command, &request.arguments);
        self.output.respond(request, outcome);
        if request.command == "initialize" {
            self.output.event("initialized", json!({}));
        }
        request.command != "disconnect"
    }

    fn answer(&mut self, command: &str, arguments: &Value) -> ClientResult<Value> {
        match command {
            "initialize" => return Ok(capabilities()),
            "launch" => self.configure(arguments)?,
            "configurationDone" => {
                self.is_configured = true;
                self.start_if_ready()?;
            }
            "setBreakpoints" | "setFunctionBreakpoints" => return self.set_breakpoints(arguments),
            "setDataBreakpoints" => return self.set_watchpoints(arguments),
            "setExceptionBreakpoints" => {
                self.client.orders.stops_at_findings = items(&arguments["filters"]).any(|filter| filter == FINDINGS);
                self.client.give_orders()?;
            }
            "continue" => return self.travel(Motion::Continue).map(|()| json!({ "allThreadsContinued": true })),
            "reverseContinue" => self.travel(Motion::ReverseContinue)?,
            "next" => self.travel(Motion::Step(StepKind::Over))?,
            "stepIn" => self.travel(Motion::Step(StepKind::Into))?,
            "stepOut" => self.travel(Motion::Step(StepKind::Out))?,
            "stepBack" => self.travel(Motion::ReverseStep(StepKind::Over))?,
            "pause" => {}
            "terminate" | "disconnect" => {
                self.pending = self.client.is_alive().then_some(ClientEvent::Killed);
                self.client.kill();
            }
            _ => return self.look(command, arguments),
        }
        Ok(Value::Null)
    }

    fn configure(&mut self, arguments: &Value) -> ClientResult<()> {
        let configuration = DapLaunchArguments::deserialize(arguments)
            .map_err(|error| format!("The configuration is wrong: {error}."))?;
        if let Some(folder) = &configuration.cwd {
            std::env::set_current_dir(folder)
                .map_err(|cause| format!("{} cannot be entered: {cause}.", folder.display()))?;
        }
        let DapLaunchArguments { options, program, args, .. } = &configuration;
        let separator = (toolkit::is_source(program.as_ref()) && !args.is_empty()).then(|| "--".to_owned());
        let words = options.iter().chain([program]).chain(&separator).chain(args).map(OsString::from);
        let target = super::parse(["debug".into()].into_iter().chain(words)).and_then(|command| match command {
            Command::Debug(debug) => debug.target(),
            _ => Err(CommandFailure::new("there is no target", "")),
        });
        self.client.target = target.map_err(|CommandFailure(stop)| stop.message)?;
        self.configuration = Some(configuration);
        self.start_if_ready()
    }

    /// Editors send `launch` before their breakpoints, or after.
    fn start_if_ready(&mut self) -> ClientResult<()> {
        let Some(configuration) = self.configuration.as_ref().filter(|_| self.is_configured) else { return Ok(()) };
        self.client.orders.stops_at_entry = configuration.stop_on_entry;
        let child =
            self.client.start(|it| _ = it.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
        self.relays.extend(child.stdout.take().map(|stream| relay(stream, "stdout", self.output.clone())));
        self.relays.extend(child.stderr.take().map(|stream| relay(stream, "stderr", self.output.clone())));
        Ok(())
    }

    /// Each request replaces those of one file, or those of all functions.
    fn set_breakpoints(&mut self, arguments: &Value) -> ClientResult<Value> {
        let path = arguments["source"]["path"].as_str();
        self.client.orders.breakpoints.retain(|breakpoint| match &breakpoint.target {
            remote::BreakTarget::Line { file, .. } => Some(&**file) != path,
            remote::BreakTarget::Function(_) => path.is_some(),
        });
        let add = |wanted: &Value| {
            let line = wanted["line"].as_u64().unwrap_or(0) as u32;
            let function = || remote::BreakTarget::Function(wanted["name"].as_str().unwrap_or_default().to_owned());
            let target = path.map_or_else(function, |file| remote::BreakTarget::Line { file: file.to_owned(), line });
            let condition = wanted["condition"].as_str().filter(|text| !text.trim().is_empty()).map(str::to_owned);
            let mut set = json!({ "id": self.client.add_breakpoint(target, condition), "verified": true });
            if path.is_some() {
                set["line"] = line.into();
            }
            set
        };
        let breakpoints: Vec<Value> = items(&arguments["breakpoints"]).map(add).collect();
        self.client.give_orders()?;
        Ok(json!({ "breakpoints": breakpoints }))
    }

    fn set_watchpoints(&mut self, arguments: &Value) -> ClientResult<Value> {
        let wanted: Vec<&str> = items(&arguments["breakpoints"]).filter_map(|it| it["dataId"].as_str()).collect();
        self.client.orders.watchpoints.retain(|watchpoint| wanted.contains(&&*watchpoint.expression));
        let add = |expression: &&str| {
            let known =
                self.client.orders.watchpoints.iter().find(|it| it.expression == *expression).map(|it| it.number);
            match known.map_or_else(|| self.client.add_watchpoint(expression, 0).map(|(number, _)| number), Ok) {
                Ok(number) => json!({ "id": number, "verified": true }),
                Err(message) => json!({ "verified": false, "message": message }),
            }
        };
        let breakpoints: Vec<Value> = wanted.iter().map(add).collect();
        self.client.give_orders()?;
        Ok(json!({ "breakpoints": breakpoints }))
    }

    fn travel(&mut self, motion: Motion) -> ClientResult<()> {
        self.pending = self.client.travel(motion)?.map(ClientEvent::Stopped);
        Ok(())
    }

    fn tell(&mut self, event: ClientEvent) {
        self.references.clear();
        let status = match event {
            ClientEvent::Stopped(stop) => return self.tell_stop(stop),
            ClientEvent::Exited(status) => Some(status),
            ClientEvent::TimedOut(_) => {
                self.output.print("console", "The program has run out of the time that `--timeout` gives it.\n");
                None
            }
            ClientEvent::Killed => None,
        };
        self.stop = None;
        self.relays.drain(..).for_each(|relay| _ = relay.join());
        if let Some(status) = &status {
            self.output.event("exited", json!({ "exitCode": status }));
        }
        self.output.event("terminated", json!({}));
    }

    fn tell_stop(&mut self, stop: Box<DebugStop>) {
        let mut body = match &stop.reason {
            Reason::Entry => json!({ "reason": "entry" }),
            Reason::Breakpoint(number) => json!({ "reason": "breakpoint", "hitBreakpointIds": [number] }),
            Reason::Watchpoint { number, expression, old, new } => {
                self.output.print("console", &format!("{expression} = {new}, was {old}\n"));
                json!({ "reason": "data breakpoint", "hitBreakpointIds": [number] })
            }
            Reason::Finding(finding) => {
                self.output.print("console", &Terminal::new(false).finding(finding));
                json!({ "reason": "exception", "description": finding.kind.name(), "text": finding.message })
            }
            Reason::Interrupt => json!({ "reason": "pause" }),
            Reason::Step | Reason::Switch | Reason::EndOfLaunch | Reason::Exit => json!({ "reason": "step" }),
        };
        body["threadId"] = THREAD.into();
        stop.notes.iter().for_each(|note| self.output.print("console", &format!("{note}\n")));
        self.stop = Some(stop);
        self.output.event("stopped", body);
    }
}

fn capabilities() -> Value {
    json!({
        "supportsConfigurationDoneRequest": true,
        "supportsConditionalBreakpoints": true,
        "supportsFunctionBreakpoints": true,
        "supportsDataBreakpoints": true,
        "supportsEvaluateForHovers": true,
        "supportsStepBack": true,
        "supportsTerminateRequest": true,
        "exceptionBreakpointFilters": [{ "filter": FINDINGS, "label": "Findings of check", "default": true }],
    })
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn relay(stream: impl Read + Send + 'static, category: &'static str, output: DapOutput) -> JoinHandle<()> {
    thread::spawn(move || {
        for line in BufReader::new(stream).split(b'\n').map_while(io::Result::ok) {
            output.print(category, &format!("{}\n", String::from_utf8_lossy(&line)));
        }
    })
}
