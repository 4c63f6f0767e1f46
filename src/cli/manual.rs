//! Shell completions and the manual page, both made from the grammar.

use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;

use super::arguments::Arguments;
use super::{CliError, terminal};

const FILES: &str = ".SH FILES
.TP
.I $AIBOX_HOME
The home, by default ~/.aibox. It holds config.json, keys.env, prompts, skills and the workspace.
";

pub fn completions(shell: Shell) -> Result<u8, CliError> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "aibox", &mut script);
    terminal::relay(&String::from_utf8_lossy(&script), false);
    Ok(0)
}

/// One page, with a section for each command.
pub fn page() -> Result<u8, CliError> {
    let (mut grammar, mut page) = (Arguments::command().disable_help_subcommand(true), Vec::new());
    let top = Man::new(grammar.clone());
    [Man::render_title, Man::render_name_section, Man::render_synopsis_section, Man::render_options_section]
        .iter()
        .try_for_each(|section| section(&top, &mut page))?;
    grammar.build();
    let commands: String = grammar.get_subcommands().map(describe).collect::<Result<_, _>>()?;
    terminal::relay(&format!("{}.SH COMMANDS\n{commands}{FILES}", String::from_utf8_lossy(&page)), false);
    Ok(0)
}

fn describe(command: &clap::Command) -> std::io::Result<String> {
    let (man, mut sections) = (
        Man::new(command.clone().mut_args(|argument| {
            let is_everywhere = ["json", "help"].contains(&argument.get_id().as_str());
            argument.hide(is_everywhere)
        })),
        Vec::new(),
    );
    man.render_description_section(&mut sections)?;
    man.render_options_section(&mut sections)?;
    let sections = String::from_utf8_lossy(&sections);
    let body: String =
        sections.lines().filter(|line| !line.starts_with(".SH")).map(|line| format!("{line}\n")).collect();
    let below: String = command.get_subcommands().map(describe).collect::<Result<_, _>>()?;
    Ok(format!(".SS {}\n{body}{below}", command.get_bin_name().unwrap_or_default()))
}
