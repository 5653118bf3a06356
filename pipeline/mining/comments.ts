// Mines merged requests: each review comment that led to a change is a reference in the commit that its writer saw.
import { gitText } from '../../change/git/run.ts';
import type { Store } from '../../change/git/store.ts';
import { fetchRange, lenderFor } from '../../change/inputs/remote.ts';
import type { Remote } from '../../change/task.ts';
import { byText, chunks, groupBy } from '../../common/collections.ts';
import { UsageError } from '../../common/errors.ts';
import { withoutCredentials } from '../../common/http.ts';
import { GITHUB } from '../../delivery/post/github.ts';
import { hasStatus } from '../../delivery/post/request.ts';
import { checked, tokenIn } from '../../delivery/post/target.ts';
import { hostOf, placesOf, sourcesFor } from '../../delivery/pull-request.ts';
import { trackProgress } from '../lab.ts';
import {
  AT_ONCE,
  editsOfChange,
  firstClean,
  leaveOut,
  type Mined,
  type MinedChange,
  type Mining,
  measure,
  newest,
  requireUntouched,
  reviewedPaths,
  sift,
} from './changes.ts';
import { githubArchive, gitlabArchive, type Merged, type Thread } from './forges.ts';
import { borrow, editsBetween, Unsound } from './history.ts';
import { complaintsIn } from './messages.ts';
import { doubtAboutThread, isByReviewer, referenceOf } from './remarks.ts';

export interface ForgeOptions {
  apiUrl?: string;
  project?: string;
  ignoreAuthor?: string[];
}

/** Closed requests that were never merged fill pages too. */
const MAX_PAGES = 100;

/** The merged requests of the clone's remote. As for `review --pr`, only an API that the user set gets the token. */
async function openForge(
  mining: Mining,
  options: ForgeOptions,
  most: number,
): Promise<{ requests: Merged[]; remote: Remote }> {
  const { clone, signal, log } = mining;
  const [place] = await placesOf(clone);
  const sources = place ? sourcesFor(place, undefined, options.apiUrl) : [];
  const [source] = sources;
  if (!place || !source) throw new UsageError('--from comments needs a clone whose remote is on GitHub or GitLab.');
  if (sources.some(({ host }) => host !== source.host))
    throw new UsageError(
      `Name the API of ${place.origin ?? place.url} with --api-url: it ends in /api/v3 for GitHub, /api/v4 for GitLab.`,
    );
  const { host, isTrusted } = source;
  const { apiUrl, project } = checked({
    apiUrl: source.apiUrl,
    project: options.project ?? place.project,
    number: '1',
  });
  const token = isTrusted ? tokenIn(process.env, host.tokenVariables) : undefined;
  const service = { name: host.name, headers: token ? host.headers(token) : {}, secrets: [token], signal, log };
  const archive = await (host === GITHUB ? githubArchive : gitlabArchive)(service, apiUrl, project);

  // One that becomes active meanwhile shifts the pages, so that another comes twice.
  const requests = new Map<number, Merged>();
  for (
    let page = 1;
    page <= MAX_PAGES && [...requests.values()].filter(({ landed }) => landed <= mining.ripe).length < most;
    page++
  ) {
    const found = await archive(page).catch((error) => {
      if (!hasStatus(error, 401, 403, 404)) throw error;
      const advice = `Set ${host.tokenVariables[0]} to a token that may read it${isTrusted ? '' : `, and pass --api-url ${apiUrl}`}.`;
      throw new UsageError(`Cannot list the requests of ${project}: ${error.message} ${advice}`);
    });
    if (!found) break;
    for (const request of found) requests.set(request.number, request);
  }
  const isHome = place.url.startsWith(new URL(apiUrl).protocol) && hostOf(place.url) === hostOf(apiUrl);
  const remote = { url: place.url, token: isHome ? token : undefined, isCloned: true, isOwn: true, signal };
  return { requests: newest({ ...mining, limit: most }, [...requests.values()]), remote };
}

/** Gets a commit with its history, and gives the place where it branched off. */
type Fork = (commit: string) => Promise<string>;

/** Each request has a store of its own, since the clone may lack its commits: those of forks, or from before a rebase. */
async function withCommits<T>(
  { clone, signal }: Mining,
  remote: Remote,
  base: string,
  use: (store: Store, forkOf: Fork) => Promise<T>,
): Promise<T> {
  const lender = await lenderFor(remote, clone);
  const store = await borrow(lender, signal);
  const forkOf: Fork = async (to) => {
    // The store already ends where the lender does, and may have been deepened since.
    await fetchRange(
      store,
      { from: base, to, remote },
      { clone, lender: lender && { ...lender, shallow: false } },
    ).catch((error) => {
      const isGone = error instanceof UsageError && /not our ref|unadvertised object|remote ref/.test(error.message);
      throw isGone ? new Unsound('the forge no longer has the commit') : error;
    });
    const fork = await gitText(store, ['merge-base', base, to], { expected: [0, 1] });
    if (!fork || fork === to) throw new Unsound('the change is empty, or has no base');
    return fork;
  };
  return use(store, forkOf).finally(() => store.close());
}

/** The round of review that gave the most references. Several rounds of one request would count its code twice. */
async function bestRound(
  mining: Mining,
  request: Merged,
  threads: Thread[],
  store: Store,
  forkOf: Fork,
): Promise<MinedChange | undefined> {
  const { url: id, head, landed } = request;
  const lastBase = await forkOf(head);
  const rounds: MinedChange[] = [];
  for (const [seen, own] of groupBy(threads, ({ seen }) => seen)) {
    const round = await sift(mining, 'rounds of review', [seen], async () => {
      const base = await forkOf(seen);
      for (const { side, numberedAt = seen } of own)
        if (side === 'right' && numberedAt !== seen) await forkOf(numberedAt);
      const files = await editsOfChange(mining, store, base, seen);
      const shown = await reviewedPaths(store, base, seen);
      const paths = [...new Set(own.map(({ path }) => path))];
      const later = (await editsBetween(store, seen, head, paths)).filter(({ deleted }) => !deleted);
      const upstream = await editsBetween(store, base, lastBase, paths);
      const references = await sift(mining, 'comments', own, async (thread) => {
        if (!shown.has(thread.path)) throw new Unsound('reviews leave the file out');
        return referenceOf({ store, base, seen, files, head, later, upstream }, thread);
      });
      return { id, base, head: seen, landed, ...measure(files), references };
    });
    rounds.push(...round.filter(({ references }) => references[0]));
  }
  const [best, ...others] = rounds.sort((a, b) => b.references.length - a.references.length);
  for (const _ of others.flatMap(({ references }) => references))
    leaveOut(mining, 'comments', 'it is from another round of review');
  return best;
}

export async function mineComments(mining: Mining, options: ForgeOptions & { maxRequests: number }): Promise<Mined> {
  const { requests, remote } = await openForge(mining, options, options.maxRequests);
  const quiet: (Merged & { base: string })[] = [];

  async function mine(request: Merged): Promise<MinedChange | undefined> {
    if (request.author.isBot) throw new Unsound("it is a bot's");
    const { base, threads } = await request.read();
    // Even a bot's comment may have been right.
    if (threads.length === 0) quiet.push({ ...request, base });
    const open = threads.filter((thread) => {
      const doubt = !isByReviewer(thread, request, options.ignoreAuthor ?? [])
        ? "it is the author's, a bot's or our reviewer's"
        : (doubtAboutThread(thread) ?? (thread.seen === request.head && 'its lines did not change before the merge'));
      return !doubt || leaveOut(mining, 'comments', doubt);
    });
    return (
      open[0] && withCommits(mining, remote, base, (store, forkOf) => bestRound(mining, request, open, store, forkOf))
    );
  }

  const faulty: MinedChange[] = [];
  const progress = trackProgress(mining, 'Requests', requests.length);
  try {
    for (const batch of chunks(requests, AT_ONCE * 2)) {
      if (faulty.length >= mining.limit) break;
      faulty.push(...(await sift(mining, 'requests', batch, (request) => mine(request).finally(progress.advance))));
    }
  } finally {
    progress.close();
  }

  function findClean(from: number, to: number, most: number): Promise<MinedChange[]> {
    const isBlamed = complaintsIn([...mining.history.commits.values()]);
    const candidates = quiet
      .filter(({ landed }) => landed >= from && landed <= to)
      .sort((a, b) => byText(a.head, b.head));
    return firstClean(mining, candidates, most, async ({ url: id, number, landed, head, base: target }) => {
      if (isBlamed({ id: head, number: String(number), landed })) throw new Unsound('a later fix or revert names it');
      return withCommits(mining, remote, target, async (store, forkOf) => {
        const base = await forkOf(head);
        const files = await editsOfChange(mining, store, base, head);
        await requireUntouched(mining, store, head, files);
        if ((await reviewedPaths(store, base, head)).size === 0) throw new Unsound('reviews leave the file out');
        return { id, base, head, landed, ...measure(files), references: [] };
      });
    });
  }
  const url = /^https?:/i.test(remote.url) ? withoutCredentials(remote.url) : remote.url;
  return { faulty: newest(mining, faulty), findClean, url };
}
