import { EXIT, UsageError } from '../../common/errors.ts';
import { plural, printable, printableJson } from '../../common/text.ts';
import { type Bot, DINGTALK, digestOf, FEISHU, SLACK, sendNotice, WEBHOOK } from '../../delivery/post/chat.ts';
import type { Host } from '../../delivery/post/forge.ts';
import { GITHUB } from '../../delivery/post/github.ts';
import { GITLAB } from '../../delivery/post/gitlab.ts';
import { postResult, previewPost } from '../../delivery/post/publish.ts';
import { linksIn, type TargetFlags } from '../../delivery/post/target.ts';
import { type PrintedResult, readResult } from '../../delivery/printed.ts';
import { interruption } from '../interruption.ts';
import { refuseFlags } from './options.ts';
import { log, print } from './streams.ts';

interface PostOptions extends TargetFlags {
  input: string;
  dryRun?: boolean;
  inlineLow?: boolean;
  link?: string;
}

const SERVICES = new Map<string, Host | Bot>(
  Object.entries({
    github: GITHUB,
    gitlab: GITLAB,
    feishu: FEISHU,
    dingtalk: DINGTALK,
    slack: SLACK,
    webhook: WEBHOOK,
  }),
);

async function postDigest(bot: Bot, result: PrintedResult, options: PostOptions, signal: AbortSignal): Promise<void> {
  const links = await linksIn(process.env);
  const link = options.link ?? links.page;
  const text = digestOf(result, { ...links, page: link });
  if (options.dryRun) return print(`${bot === WEBHOOK ? printableJson({ ...result, text, link }) : printable(text)}\n`);
  await sendNotice(bot, { result, text, link }, process.env, { signal, log });
  await print(bot === WEBHOOK ? 'Posted the result to the webhook.\n' : `Posted the digest to ${bot.name}.\n`);
}

async function postReview(host: Host, result: PrintedResult, options: PostOptions, signal: AbortSignal): Promise<void> {
  const posting = { ...options, variables: process.env, signal, log };
  if (options.dryRun) return print(await previewPost(host, result, posting));
  const published = await postResult(host, result, posting);
  if (!published) return print('Posted nothing: a later review of this request is there already.\n');
  const { inline, earlier, inSummary, error } = published;
  await print(
    `Posted ${plural(inline, 'finding')} inline and ${inSummary} in the summary; ${earlier} already there.\n`,
  );
  if (error) throw error;
}

/** `review post`. It exits 0 once the result is delivered, whatever the result says. */
export async function post(options: PostOptions, name: string): Promise<number> {
  const service = SERVICES.get(name);
  if (!service) throw new UsageError(`review post takes one of ${[...SERVICES.keys()].join(', ')}.`);
  refuseFlags(
    options,
    'open' in service ? ['link'] : ['inlineLow', 'pr', 'project', 'apiUrl'],
    `does not apply to review post ${name}`,
  );
  const result = await readResult(options.input);
  const signal = interruption();
  try {
    await ('open' in service
      ? postReview(service, result, options, signal)
      : postDigest(service, result, options, signal));
  } catch (error) {
    throw signal.reason ?? error;
  }
  return EXIT.ok;
}
