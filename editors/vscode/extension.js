// Starts `afsmc lsp`, which does everything but the highlighting.

const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

/** @type {LanguageClient | undefined} */
let client;

/** @param {vscode.ExtensionContext} context */
async function activate(context) {
  // Any message makes the server look at the files that it has read, so this keeps it up with edits from outside.
  const fileEvents = vscode.workspace.createFileSystemWatcher("**/*.{afsm,csv,jsonl}");
  const outputChannel = vscode.window.createOutputChannel("afsm", { log: true });

  async function start() {
    await deactivate();
    const command = vscode.workspace.getConfiguration("afsm").get("path", "afsmc");
    const documentSelector = ["file", "untitled"].map((scheme) => ({ language: "afsm", scheme }));
    const options = { documentSelector, outputChannel, synchronize: { fileEvents } };
    client = new LanguageClient("afsm", { command, args: ["lsp"] }, options);
    try {
      await client.start();
    } catch {
      vscode.window.showErrorMessage(`Cannot start "${command} lsp". Install afsmc, or set afsm.path to where it is.`);
    }
  }

  context.subscriptions.push(
    fileEvents,
    outputChannel,
    vscode.commands.registerCommand("afsm.restart", start),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("afsm.path") && start()),
  );
  await start();
}

async function deactivate() {
  if (client?.isRunning()) {
    await client.dispose();
  }
}

module.exports = { activate, deactivate };
