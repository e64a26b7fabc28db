const vscode = require("vscode");

exports.activate = context => context.subscriptions.push(
  vscode.debug.registerDebugAdapterDescriptorFactory("perigord", {
    createDebugAdapterDescriptor: ({ configuration: { request, port, command = "perigord" } }) => request === "attach"
      ? new vscode.DebugAdapterServer(port, "127.0.0.1")
      : new vscode.DebugAdapterExecutable(command, ["--dap"]),
  }));
