// Stops on line 3 of a program, and prints its locals, the line after a step, a value, and the status.

const { DebugClient } = require("@vscode/debugadapter-testsupport");
const [adapter, program] = process.argv.slice(1);

async function main() {
  const client = new DebugClient(adapter, "--dap", "perigord"), threadId = 1;
  client.defaultTimeout = 60000;
  await client.start();
  await client.hitBreakpoint({ program }, { path: program, line: 3 });
  const frameId = (await client.stackTraceRequest({ threadId })).body.stackFrames[0].id;
  const { variablesReference } = (await client.scopesRequest({ frameId })).body.scopes[0];
  const { variables } = (await client.variablesRequest({ variablesReference })).body;
  console.log(variables.map(it => `${it.name}=${it.value}`).join(" "));
  const [stack] = await Promise.all([client.assertStoppedLocation("step", { path: program }), client.nextRequest({ threadId })]);
  const [top] = stack.body.stackFrames;
  console.log(String(top.line));
  console.log((await client.evaluateRequest({ expression: "x + y", frameId: top.id })).body.result);
  await client.setBreakpointsRequest({ source: { path: program }, breakpoints: [] });
  const [exited] = await Promise.all([client.waitForEvent("exited"), client.continueRequest({ threadId })]);
  console.log(String(exited.body.exitCode));
  await client.stop();
}

main().then(() => process.exit(0), error => { console.error(error); process.exit(1); });
