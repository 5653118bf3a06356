import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { clearAbandoned } from '../../change/git/store.ts';
import { loadLayers } from '../../change/policy.ts';
import { EXIT } from '../../common/errors.ts';
import { userFolders } from '../../common/files.ts';
import { taskOptions } from '../../delivery/review.ts';
import { feishuApp } from '../../delivery/serve/feishu.ts';
import { servedForges } from '../../delivery/serve/forges.ts';
import { startService } from '../../delivery/serve/service.ts';
import { threadedLibrary } from '../../delivery/serve/thread.ts';
import { reviewerEnvironment } from '../../reviewers/config/load.ts';
import { createReviewer } from '../../reviewers/registry.ts';
import { knownAgents, specOf } from '../../reviewers/routing/agents.ts';
import { interruption } from '../interruption.ts';
import type { DailyOptions } from './options.ts';
import { configure } from './review.ts';
import { log } from './streams.ts';

interface ServeOptions extends DailyOptions {
  port?: number;
  host?: string;
  project?: string[];
  chat?: string[];
  queue?: string;
  jobConcurrency?: number;
}

/** Throws a `UsageError` for what would make every review fail. It asks no model. */
async function checkReviewer(options: DailyOptions): Promise<void> {
  const config = await configure(options);
  const { policy } = await loadLayers(taskOptions(options, config));
  const name = options.reviewer ?? policy.agent ?? 'project';
  const spec = specOf(
    knownAgents(config.agents, options.reviewer),
    name,
    options.reviewer ? '--reviewer' : 'the policy',
  );
  await (await createReviewer(spec, { ...reviewerEnvironment(config), daily: true })).check?.();
}

/** `review serve`. It runs until a signal comes, and then exits 0, since what is unfinished stays queued. */
export async function serve(flags: ServeOptions): Promise<number> {
  const { port = 8080, host = '127.0.0.1', project = [], chat = [], queue, jobConcurrency = 4, ...settings } = flags;
  const signal = interruption();
  const forges = await servedForges(project, process.env);
  const projects = forges.flatMap(({ name, projects }) => projects.map((project) => ({ forge: name, project })));
  const feishu = feishuApp(chat, projects, process.env);
  await checkReviewer(settings);
  // In a container that is restarted, the killed process had the id that is now ours.
  await clearAbandoned(tmpdir(), process.pid);

  const service = await startService({
    ...threadedLibrary(settings),
    ...{ host, port, forges, feishu, signal, log },
    concurrency: jobConcurrency,
    folder: join(userFolders().state, 'serve'),
    queueUrl: queue ?? (process.env.REVIEW_QUEUE_URL || undefined),
  });
  log(`Listening on ${service.url}`);
  for (const { name, projects } of forges) {
    log(`POST /${name} serves ${projects.join(', ') || 'no repository until --project OWNER/NAME names one'}.`);
  }
  if (feishu) log(`POST /feishu answers ${chat.join(', ') || 'no chat until --chat ID names one'}.`);
  if (!signal.aborted) await once(signal, 'abort');
  await service.close();
  log('Stopped. What is unfinished stays queued.');
  return EXIT.ok;
}
