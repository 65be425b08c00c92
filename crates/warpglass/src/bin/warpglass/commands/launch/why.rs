//! The `debug` command that explains an element of a buffer: the user's own `launch`, with a question before it.

use clap::{Arg, Args, Command};
use warpglass::{Signature, Type, internal};

use super::LaunchCommand;

/// The options under these headings, and those with these names, do not change what the kernel computes.
const REPORT_HEADINGS: [&str; 2] = ["Outputs", "Report"];
const REPORT_OPTIONS: [&str; 3] = ["check", "profile", "hardware"];

/// How the debugger can index a buffer as `launch` does, by scalars. None for a struct's member, whose name in the source
/// is not known.
pub fn pointer(signature: &Signature, buffer: &str, element: Type) -> Option<String> {
    if buffer.contains('.') {
        return None;
    }
    let cast = |address: &str| format!("(({}*){address})", internal::cpp_name(element));
    let named = signature.parameters.iter().enumerate().find(|(_, parameter)| parameter.name == buffer);
    let Some((position, parameter)) = named.filter(|(_, parameter)| !parameter.declared.contains('&')) else {
        // It is a variable of the module, or a reference.
        return Some(cast(&format!("&{buffer}")));
    };
    // Where there is no source to name it, the debugger knows it as bytes.
    let is_typed = buffer != format!("arg{position}") && internal::scalar_pointee(parameter) == Some(element);
    Some(if is_typed { buffer.to_owned() } else { cast(buffer) })
}

/// `words` is the whole command line.
pub fn command(words: &[String], pointer: &str, index: u64) -> Option<String> {
    let question = format!("why {pointer}[{index}]");
    let mut kept = vec!["warpglass", "debug", "-e", &question];
    let mut grammar = LaunchCommand::augment_args(Command::new("launch"));
    grammar.build();
    let mut words = words.iter().map(String::as_str).skip(1).skip_while(|&word| word != "launch");
    while let Some(word) = words.next() {
        let Some((option, has_value)) = option(&grammar, word) else {
            kept.push(word);
            continue;
        };
        let value = if option.get_action().takes_values() && !has_value { words.next() } else { None };
        if !concerns_reports(option) {
            kept.extend([word].into_iter().chain(value));
        }
    }
    shlex::try_join(kept).ok()
}

/// The option that a word names, and whether it has its value too.
fn option<'a>(grammar: &'a Command, word: &str) -> Option<(&'a Arg, bool)> {
    let mut options = grammar.get_arguments();
    if let Some(long) = word.strip_prefix("--") {
        let name = long.split('=').next();
        return Some((options.find(|option| option.get_long() == name)?, long.contains('=')));
    }
    let mut letters = word.strip_prefix('-')?.chars();
    let letter = letters.next()?;
    let option = options.find(|option| option.get_short() == Some(letter))?;
    let has_more = letters.next().is_some();
    // Several flags in one word stay as they are.
    (option.get_action().takes_values() || !has_more).then_some((option, has_more))
}

fn concerns_reports(option: &Arg) -> bool {
    option.get_help_heading().is_some_and(|heading| REPORT_HEADINGS.contains(&heading))
        || option.get_long().is_some_and(|name| REPORT_OPTIONS.contains(&name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_shapes_the_launch_is_kept() {
        let line = "/bin/warpglass launch 'my k.cu' -q --expect -1 --check --block 4 --arg -2 --json=r.json -DN=1 \
                    --arg 'f32[4]' --nvcc-flag -q --allow leak --rtol 0.1 --gpu=t4";
        let expected = "warpglass debug -e 'why out[37]' launch 'my k.cu' --block 4 --arg -2 '-DN=1' \
                        --arg 'f32[4]' --nvcc-flag -q '--gpu=t4'";
        assert_eq!(command(&shlex::split(line).unwrap(), "out", 37).unwrap(), expected);
    }
}
