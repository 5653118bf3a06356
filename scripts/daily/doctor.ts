import { access, constants, mkdir } from 'node:fs/promises';
import { gitText } from '../../change/git/run.ts';
import type { OpenPolicy } from '../../change/policy.ts';
import { openPolicy } from '../../change/rules.ts';
import { EXIT, exitCodeOf, messageOf } from '../../common/errors.ts';
import { userFolders } from '../../common/files.ts';
import { plural, thousands } from '../../common/text.ts';
import { readDecisions } from '../../delivery/decisions/store.ts';
import { table } from '../../delivery/formats/terminal.ts';
import { taskOptions } from '../../delivery/review.ts';
import { createModel } from '../../models/client.ts';
import { probe } from '../../models/probe.ts';
import { FALLBACK_LIMITS, type RoleSettings } from '../../models/settings.ts';
import { SMALL_WINDOW, WIDEN } from '../../models/window.ts';
import { type Config, requireRole, reviewerEnvironment } from '../../reviewers/config/load.ts';
import { resolveRoles } from '../../reviewers/config/roles.ts';
import { loadPrompts } from '../../reviewers/project/prompts.ts';
import { rehearse } from '../../reviewers/project/rehearse.ts';
import { namedAgents } from '../../reviewers/routing/agents.ts';
import { checkAgents } from '../../reviewers/routing/doctor.ts';
import { interruption } from '../interruption.ts';
import type { DailyOptions } from './options.ts';
import { configure } from './review.ts';
import { print, printJson } from './streams.ts';

interface Check {
  name: string;
  ok: boolean;
  detail: string;
  /** The exit code that its failure calls for. */
  code?: number;
}

async function check(name: string, work: () => Promise<string>): Promise<Check> {
  try {
    return { name, ok: true, detail: await work() };
  } catch (error) {
    return { name, ok: false, detail: messageOf(error), code: exitCodeOf(error) };
  }
}

async function gitVersion(): Promise<string> {
  try {
    return await gitText({ cwd: '.' }, ['version']);
  } catch {
    throw new Error('git does not run. Install it, and see that it is on PATH.');
  }
}

async function stateFolder(): Promise<string> {
  const { state } = userFolders();
  try {
    await mkdir(state, { recursive: true, mode: 0o700 });
    await access(state, constants.W_OK);
    return state;
  } catch (error) {
    throw new Error(`${messageOf(error)}. Set CODE_REVIEW_STATE_DIR to a writable folder.`);
  }
}

/** The judge reviews nothing, so any tool call shows that it works. */
async function roundTrip(name: string, settings: RoleSettings, config: Config, signal: AbortSignal): Promise<string> {
  const model = createModel(settings);
  const { warnings } = await (name === 'judge' ? probe(model, signal) : rehearse(model, config.options, signal));
  const window = model.contextTokens;
  const assumed = settings.context_tokens === undefined && window === FALLBACK_LIMITS.context_tokens;
  return [
    `${settings.model} at ${settings.base_url} made a tool round trip.`,
    `Its context window is ${assumed ? 'taken to be ' : ''}${thousands(window)} tokens.`,
    ...(window < SMALL_WINDOW && name !== 'judge' ? [`Changes will be reviewed in small parts. ${WIDEN}`] : []),
    ...warnings,
  ].join(' ');
}

/** The policy, then every model and agent that is configured or that a review here would need. */
async function checkReviewers(options: DailyOptions, config: Config, signal: AbortSignal): Promise<Check[]> {
  const environment = { ...reviewerEnvironment(config), daily: true };
  let policy: OpenPolicy | undefined;
  const policyCheck = await check('policy', async () => {
    const opened = await openPolicy(taskOptions(options, config));
    policy = opened.policy;
    loadPrompts(policy.prompts);
    const decisions = await readDecisions(opened.root);
    return `${plural(policy.rules.length, 'rule')} and ${plural(decisions.length, 'decision')} in ${opened.root}`;
  });
  const agent = options.reviewer ?? policy?.agent ?? 'project';
  const named = [agent, ...namedAgents(policy ?? { rules: [] }).map(([name]) => name)];
  const usesRole = named.includes('project') && !config.agents.project;
  const project = (): ReturnType<typeof resolveRoles> => resolveRoles({ type: 'project' }, environment);
  const roles = [
    ['reviewer', config.reviewer.model || usesRole, () => project().reviewer],
    ['reflection', config.reflection, () => project().reflection],
    ['judge', config.judge.model || config.judge.base_url, () => requireRole(config, 'judge')],
  ] as const;
  const models = roles.flatMap(([name, wanted, settings]) =>
    wanted ? check(name, () => roundTrip(name, settings(), config, signal)) : [],
  );
  const builtIn = agent === 'claude' && { claude: { type: 'claude' } as const };
  const agents = checkAgents({ ...builtIn, ...config.agents }, environment, signal, { rules: [], ...policy, agent });
  return [policyCheck, ...(await Promise.all(models)), ...(await agents)];
}

export async function doctor(options: DailyOptions): Promise<number> {
  const signal = interruption();
  let config: Config | undefined;
  const checks = [
    await check('git', gitVersion),
    await check('sessions', stateFolder),
    await check('configuration', async () => {
      config = await configure(options);
      return config.file ?? `flags and variables only; there is no config.yaml in ${userFolders().config}`;
    }),
    ...(config ? await checkReviewers(options, config, signal) : []),
  ];
  const failed = checks.filter(({ ok }) => !ok);
  if (options.format === 'json') {
    await printJson({ ok: failed.length === 0, checks: checks.map(({ code: _, ...shown }) => shown) });
  } else await print(table(checks.map(({ name, ok, detail }) => [ok ? 'ok' : 'FAILED', name, detail])));
  return signal.aborted ? EXIT.interrupted : Math.max(EXIT.ok, ...failed.map(({ code = EXIT.failed }) => code));
}
