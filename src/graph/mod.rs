//! `afsmc graph`.

mod trails;

use crate::check::Exploring;
use crate::findings::{Settings, exit_code, warn_of};
use crate::terminal::say;
use afsmc_diagram::{Diagram, Part, Trail};
use afsmc_runtime::{StateId, Table, clipped};
use miette::miette;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

/// Draw a machine, or print its table as stable text
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A source file or a built table
    file: PathBuf,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Mark the run that `check` finds against this property, or for a finding with this code [default: the first]
    #[arg(long, value_name = "PROPERTY", group = "run")]
    counterexample: Option<Option<String>>,
    /// Mark the run on these input lines, with no model
    #[arg(long, value_name = "FILE", group = "run")]
    input: Option<PathBuf>,
    /// Mark the run that `run --store` has kept in this file
    #[arg(long, value_name = "PATH", group = "run")]
    store: Option<PathBuf>,
    /// Draw only this state, and the states that its arrows lead to or come from; may be repeated
    #[arg(long = "state", value_name = "STATE")]
    states: Vec<String>,
    /// Fold the states that lie so many levels down: 1 shows only the outermost
    #[arg(long, value_name = "N")]
    depth: Option<usize>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    exploring: Exploring,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    /// Stable text for snapshots, which comments and layout do not change
    #[default]
    Table,
    /// A picture for Graphviz to lay out
    Dot,
    /// A state diagram for Markdown
    Mermaid,
    /// A finished picture
    Svg,
}

pub(crate) fn run(args: &Args) -> miette::Result<ExitCode> {
    if args.format == Format::Table && (args.counterexample.is_some() || args.input.is_some() || args.store.is_some()) {
        miette::bail!(help = "add `--format svg`, `dot` or `mermaid`", "a table cannot show a run");
    }
    if args.format == Format::Table && (!args.states.is_empty() || args.depth.is_some()) {
        miette::bail!(help = "add `--format svg`, `dot` or `mermaid`", "a table shows all of a machine");
    }
    let Some((table, trail)) = subject(args)? else { return Ok(exit_code(false)) };
    let states = args.states.iter().map(|name| state_named(&table, name)).collect::<miette::Result<_>>()?;
    let part = Part { states, depth: args.depth, folded: Vec::new() };
    let diagram = || Diagram::new(&table, &trail).part(&part);
    say(&match args.format {
        Format::Table => afsmc_compiler::listing::table_text(&table),
        Format::Dot => diagram().dot(),
        Format::Mermaid => diagram().mermaid(),
        Format::Svg => diagram().svg().map_err(|flaw| {
            miette!(help = "draw a part with `--depth` or `--state`; `--format dot` has no limit", "{flaw}")
        })?,
    })?;
    Ok(exit_code(true))
}

fn state_named(table: &Table, name: &str) -> miette::Result<StateId> {
    let states = || table.states.entries().skip(1);
    let found = states().find(|(_, state)| state.name == name).map(|(id, _)| id);
    found.ok_or_else(|| {
        let outermost: Vec<_> =
            table.children(StateId::ROOT).iter().map(|&id| format!("`{}`", table.states[id].name)).collect();
        let alike = states().find(|(_, state)| state.name.eq_ignore_ascii_case(name));
        let help = alike.map_or_else(
            || format!("its outermost states are {}", clipped(&outermost.join(", "), 200)),
            |(_, state)| format!("did you mean `{}`?", state.name),
        );
        miette!(help = help, "`{}` has no state `{name}`", table.name())
    })
}

/// The machine and the run to mark on it, unless the source has errors.
fn subject(args: &Args) -> miette::Result<Option<(Arc<Table>, Trail)>> {
    if let Some(name) = &args.counterexample {
        let compilation = args.settings.compile(&args.file, "`--counterexample`")?;
        warn_of(&compilation.diagnostics, &compilation.sources);
        let Some(program) = compilation.program else { return Ok(None) };
        let findings = args.exploring.prove(&program, None).diagnostics;
        let trail = trails::counterexample(&program.table, trails::pick(&findings, name.as_deref())?)?;
        return Ok(Some((program.table, trail)));
    }
    let Some(definition) = args.settings.definition(&args.file)? else { return Ok(None) };
    let trail = match (&args.input, &args.store) {
        (Some(path), _) => trails::run_on(&definition, path)?,
        (_, Some(path)) => trails::stored(definition.table(), path)?,
        _ => Trail::new(definition.table()),
    };
    Ok(Some((definition.table().clone(), trail)))
}
