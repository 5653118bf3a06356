// Claude Code runs this before each Bash call. Exit 2 denies the call. It never answers "allow", which would skip the
// CLI's own checks, and the hook's command line turns a crash into exit 2.
import { json } from 'node:stream/consumers';
import { refusal } from './guard.ts';

const call = (await json(process.stdin)) as { tool_input: { command: string } };
const reason = refusal(call.tool_input.command);
if (reason) {
  console.error(reason);
  process.exitCode = 2;
}
