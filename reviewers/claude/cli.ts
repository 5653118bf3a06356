import { messageOf, UsageError } from '../../common/errors.ts';
import { LIMITS } from '../../common/limits.ts';
import { findProgram } from '../external/find-program.ts';
import { inTemporaryFolder, runProgram } from '../external/subprocess.ts';
import type { ReviewerEnvironment, SpecOf } from '../spec.ts';
import { offersEndpoint, resolveEndpoint, settingsOf } from './connection.ts';
import { type Access, environmentFor } from './invocation.ts';

type Variables = ReviewerEnvironment['variables'];

export interface Cli {
  /** The full path, or the name if it was not found. */
  command: string;
  /** Undefined if the program is missing or does not start. */
  version?: string;
  access: Access;
  variables: Variables;
}

const START_MS = 60_000;

/** Finds the program and decides whom it talks to. Throws a `UsageError` for incomplete settings. Calls no model. */
export async function findCli(spec: SpecOf<'claude'>, environment: ReviewerEnvironment): Promise<Cli> {
  const { variables } = environment;
  const { own, role } = settingsOf(spec, environment);
  const name = own.command ?? 'claude';
  const command = findProgram(name, variables.PATH) ?? name;
  // Without a login, `review` goes on as a benchmark does, with the reviewer's model and key.
  const useLogin =
    environment.daily &&
    !own.base_url &&
    !own.api_key &&
    (!offersEndpoint(role) || (await isLoggedIn(command, variables)));
  const said = await ask(command, ['--version'], variables);
  const version = said === undefined ? undefined : (/\d+\.\d+\.\d+/.exec(said)?.[0] ?? 'unknown');
  try {
    const access = useLogin ? { model: own.model } : { endpoint: resolveEndpoint(own, role) };
    return { command, version, access, variables };
  } catch (error) {
    throw version ? error : new UsageError(`${notInstalled(command)}\n${messageOf(error)}`);
  }
}

export function notInstalled(command: string): string {
  return (
    `Claude Code (${command}) is not installed or does not start. Install it with ` +
    '"npm install -g @anthropic-ai/claude-code", or go on without it with --reviewer project.'
  );
}

export async function isLoggedIn(command: string, variables: Variables): Promise<boolean> {
  return (await ask(command, ['auth', 'status'], variables, {})) !== undefined;
}

/** What the program prints, or undefined if it fails. */
function ask(command: string, args: string[], variables: Variables, access?: Access): Promise<string | undefined> {
  return inTemporaryFolder(async (cwd) => {
    const output: string[] = [];
    const env = environmentFor(variables, cwd, access);
    const program = {
      command,
      args,
      cwd,
      env,
      maxBytes: LIMITS.replyBytes,
      onOutput: (text: string) => output.push(text),
    };
    const exit = await runProgram(program, AbortSignal.timeout(START_MS)).catch(() => undefined);
    return exit?.code === 0 ? output.join('') : undefined;
  });
}
