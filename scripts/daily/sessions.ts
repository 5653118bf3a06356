import { locate } from '../../change/git/repository.ts';
import { EXIT, Interrupted, UsageError } from '../../common/errors.ts';
import { formatBytes } from '../../common/limits.ts';
import { plural, printable, thousands } from '../../common/text.ts';
import { painter, table } from '../../delivery/formats/terminal.ts';
import { findingText, report } from '../../delivery/formats/text.ts';
import { completeId, findSession, pruneSessions } from '../../delivery/history.ts';
import { bySeverity, toPrinted } from '../../delivery/printed.ts';
import { addUsage, NO_USAGE, totalTokens } from '../../models/usage.ts';
import { jobSessionFolders } from '../../pipeline/folders.ts';
import { buildResult } from '../../reviewers/result.ts';
import type { ReviewResult } from '../../reviewers/reviewer.ts';
import { finishedWork } from '../../reviewers/session/resume.ts';
import { listSessions, readSession, type Session, sessionIds, sessionPath } from '../../reviewers/session/store.ts';
import type { DailyOptions } from './options.ts';
import { log, print, printJson } from './streams.ts';

export async function list({ repo, format, limit = 20 }: DailyOptions & { limit?: number }): Promise<number> {
  const root = repo && (await locate(repo)).root;
  const sessions = listSessions({ root, limit, onUnreadable: (why) => log(`warning: ${why}`) }).map(
    ({ start, end }) => ({
      session_id: start.session_id,
      time: start.time,
      status: end?.result.status ?? 'unfinished',
      input: start.input,
      root: start.root,
      findings: end?.result.comments.length,
      usage: end?.result.usage,
    }),
  );
  const rows = sessions.map(({ session_id, status, input, findings, usage, root }) => [
    session_id,
    status,
    `${input.mode} ${input.head?.slice(0, 8) ?? ''}`,
    String(findings ?? ''),
    usage && (usage.requests === 0 || totalTokens(usage) > 0) ? thousands(totalTokens(usage)) : '',
    root,
  ]);
  if (format === 'json') await printJson(sessions);
  else if (rows.length === 0) log('There are no sessions yet.');
  else await print(table([['Session', 'Status', 'Input', 'Findings', 'Tokens', 'Repository'], ...rows]));
  return EXIT.ok;
}

export async function prune({
  repo,
  olderThan: days = 30,
  dryRun,
}: DailyOptions & { olderThan?: number; dryRun?: boolean }): Promise<number> {
  const removed = await pruneSessions({ days, dryRun, root: repo && (await locate(repo)).root });
  const size = formatBytes([...removed.values()].reduce((sum, bytes) => sum + bytes, 0));
  if (dryRun) await print([...removed.keys()].map((id) => `${id}\n`).join(''));
  await print(
    `${dryRun ? 'Would delete' : 'Deleted'} ${plural(removed.size, 'log')} older than ${plural(days, 'day')} (${size}).\n`,
  );
  return EXIT.ok;
}

/** What a session that was killed, or still runs, has finished so far. */
function soFar({ start, events }: Session): ReviewResult {
  const items = finishedWork(events).filter((checkpoint) => checkpoint.type === 'review_item');
  const files = [...new Map(items.map(({ file }) => [file.path, file])).values()];
  return buildResult(
    {
      files: [],
      leftOut: files,
      warnings: [`The session has no end. It finished ${files.length} of ${start.files} files.`],
    },
    {
      files: [],
      findings: items.flatMap((item) => item.findings),
      usage: events.reduce((sum, event) => (event.type === 'model_call' ? addUsage(sum, event.usage) : sum), NO_USAGE),
      stoppedBy: new Interrupted(),
    },
  );
}

/** One of the user's own sessions, else the path of a benchmark job's. */
function logOf(id: string, workDir: string): string {
  if (id.endsWith('.jsonl') || sessionIds().includes(id)) return id;
  const folders = new Map(
    jobSessionFolders(workDir).flatMap((folder) => sessionIds(folder).map((one) => [one, folder])),
  );
  const found = completeId(id, [...folders.keys()]);
  if (found) return sessionPath(found, folders.get(found));
  throw new UsageError(
    `There is no session "${id}". See the ids with: review session list. For a benchmark's, name its --work-dir.`,
  );
}

/** The result as the reviewer gave it, before any decision or gate. */
export async function show(
  { repo, format, events, workDir = '.' }: DailyOptions & { events?: boolean; workDir?: string },
  typed: string,
): Promise<number> {
  if (events && format === 'text') throw new UsageError('--events prints JSON Lines, not --format text.');
  const id = logOf(await findSession(typed, repo), workDir);
  const session = readSession(id);
  const { start, end } = session;
  const result = toPrinted(end?.result ?? soFar(session), start);
  if (events) {
    for (const record of [start, ...session.events, ...(end ? [end] : [])]) {
      await print(`${printable(JSON.stringify(record))}\n`);
    }
  } else if (format === 'json') await printJson({ ...result, dropped: end?.result.dropped ?? [] });
  else {
    const { mode, base, head } = start.input;
    const facts = { Started: start.time, Repository: start.root, Input: mode, Base: base, Head: head };
    const rows = Object.entries({ ...facts, Status: result.status, Resumes: start.resumed_from, Log: sessionPath(id) });
    const heading = table(rows.flatMap(([name, value]) => (value ? [[name, value]] : [])));
    // Low findings are not folded here, so that there is a place to read them in full.
    const paint = painter(process.stdout);
    const findings = bySeverity(result.comments).map((comment) => findingText(comment, paint));
    await print(`${heading}\n${report(findings, { ...result, comments: [] }, paint)}`);
  }
  return EXIT.ok;
}
