import { createHmac } from 'node:crypto';
import pRetry from 'p-retry';
import * as z from 'zod';
import { validate } from '../../common/data-file.ts';
import { UsageError } from '../../common/errors.ts';
import { redact } from '../../common/http.ts';
import { plural, printable } from '../../common/text.ts';
import { countsOf } from '../../reviewers/result.ts';
import { BREAK } from '../formats/markdown.ts';
import {
  foldedTitle,
  gateLine,
  onNewLines,
  placeOf,
  reasonsFor,
  severityCounts,
  shorten,
  skippedLines,
  uriOf,
} from '../formats/words.ts';
import { incompleteness, type PrintedComment, type PrintedResult, tiersOf } from '../printed.ts';
import { BACKOFF, request, type Service } from './request.ts';
import type { Links } from './target.ts';

/** Feishu and DingTalk refuse a request of more than 20,000 bytes. The rest is for the envelope. */
const TEXT_BYTES = 18_000;
const FINDINGS_LISTED = 10;

/** One line that holds no tag, mention or link. Even a text message has those, and no way to escape them. */
function plain(text: string, maxBytes: number): string {
  return printable(shorten(text, maxBytes))
    .replace(/\s+/g, ' ')
    .replaceAll('<', '＜')
    .replace(/@|\](?=\()|:(?=\/\/)|\bwww(?=\.)/gi, `$&${BREAK}`);
}

function entry(comment: PrintedComment, commit: string | undefined, { blobs }: Links): string {
  const path = uriOf(`${commit}/${comment.path}`);
  const link = blobs && commit && onNewLines(comment) ? `\n${blobs}/${path}#L${comment.start_line}` : '';
  return `${comment.severity} · ${plain(placeOf(comment), 300)} (${plain(comment.id, 80)})\n${plain(comment.content, 450)}${link}`;
}

/** The whole review as one short chat message: state, counts, links and the most severe findings. */
export function digestOf(result: PrintedResult, links: Links): string {
  const { comments, files, input } = result;
  const head = [
    'Code review',
    ...[incompleteness(result), gateLine(result)].map((line) => line && plain(line, 600)),
    plain(reasonsFor(files, 'failed').join('. '), 1500),
    countsOf(files, comments.length),
    severityCounts(comments),
    plain(skippedLines(result).join('. '), 1500),
    links.page && shorten(links.page, 2000),
  ];
  const { leading, folded } = tiersOf(result);
  const entries = leading.slice(0, FINDINGS_LISTED).map((comment) => entry(comment, input?.head ?? undefined, links));
  const lines = folded
    .slice(0, FINDINGS_LISTED - entries.length)
    .map((comment) => `${plain(placeOf(comment), 300)} ${plain(comment.content, 200)} (${plain(comment.id, 80)})`);
  for (; ; (lines.length > 0 ? lines : entries).pop()) {
    const more = comments.length - entries.length - lines.length;
    const parts = [
      head.filter(Boolean).join('\n'),
      ...entries,
      ...(lines.length > 0 ? [[`${foldedTitle(folded)}:`, ...lines].join('\n')] : []),
      ...(more > 0 ? [`${plural(more, 'more finding')} not shown.`] : []),
    ];
    const text = parts.join('\n\n');
    if (Buffer.byteLength(JSON.stringify(text)) <= TEXT_BYTES) return text;
  }
}

/** What is sent: a chat takes only the text. */
export interface Notice {
  result: PrintedResult;
  text: string;
  link?: string;
}

/** The receiver of an incoming webhook, such as a group chat's bot. */
export interface Bot {
  name: string;
  /** Its address is in `PREFIX_URL`, and its signing secret in `PREFIX_SECRET`. */
  prefix: string;
  /** The request, signed for this moment if there is a secret. */
  message(notice: Notice, url: URL, secret?: string): { url: URL; payload: object; headers?: Record<string, string> };
  /** Set if it refuses inside an HTTP 200, with a code other than zero. This one means "try again shortly". */
  busy?: number;
  /** Set if only this text means that it took the message. */
  receipt?: string;
}

export const FEISHU: Bot = {
  name: 'Feishu',
  prefix: 'FEISHU_WEBHOOK',
  busy: 11232,
  message({ text }, url, secret) {
    const timestamp = String(Math.floor(Date.now() / 1000));
    const signature = secret && { timestamp, sign: createHmac('sha256', `${timestamp}\n${secret}`).digest('base64') };
    return { url, payload: { ...signature, msg_type: 'text', content: { text } } };
  },
};

export const DINGTALK: Bot = {
  name: 'DingTalk',
  prefix: 'DINGTALK_WEBHOOK',
  busy: -1,
  message({ text }, webhook, secret) {
    const [url, timestamp] = [new URL(webhook), String(Date.now())];
    if (secret) {
      url.searchParams.set('timestamp', timestamp);
      url.searchParams.set('sign', createHmac('sha256', secret).update(`${timestamp}\n${secret}`).digest('base64'));
    }
    return { url, payload: { msgtype: 'text', text: { content: text } } };
  },
};

/** Even without markup, Slack links a bare domain and draws `:name:` as an emoji. Only our own links start a line. */
function forSlack(line: string): string {
  const unlinked = /^https?:\/\//.test(line) ? line : line.replace(/\.(?=\p{L}{2})|:(?=[\w+-]+:)/gu, `$&${BREAK}`);
  return unlinked.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}

export const SLACK: Bot = {
  name: 'Slack',
  prefix: 'SLACK_WEBHOOK',
  receipt: 'ok',
  message: ({ text }, url) => ({
    url,
    payload: {
      text: text.split('\n').map(forSlack).join('\n'),
      mrkdwn: false,
      unfurl_links: false,
      unfurl_media: false,
    },
  }),
};

/** It is signed as GitHub signs, since every language has a library that checks that. */
export const WEBHOOK: Bot = {
  name: 'The webhook',
  prefix: 'REVIEW_WEBHOOK',
  message({ result, text, link }, url, secret) {
    const payload = { ...result, text, link };
    if (!secret) return { url, payload };
    const signature = createHmac('sha256', secret).update(JSON.stringify(payload)).digest('hex');
    return { url, payload, headers: { 'x-hub-signature-256': `sha256=${signature}` } };
  },
};

const webhookSchema = z.url({ protocol: /^https?$/, error: 'expected an https:// address' });

export async function sendNotice(
  bot: Bot,
  notice: Notice,
  variables: NodeJS.ProcessEnv,
  io: Pick<Service, 'signal' | 'log'>,
): Promise<void> {
  const { name, prefix, busy, receipt } = bot;
  const [address, secret] = ['URL', 'SECRET'].map((part) => variables[`${prefix}_${part}`]?.trim());
  if (!address) {
    const signing = bot === SLACK ? '' : `, and ${prefix}_SECRET to its signing secret`;
    throw new UsageError(`Set ${prefix}_URL to the webhook's address${signing}.`);
  }
  const webhook = new URL(validate(webhookSchema, address, `${prefix}_URL`));
  const attempt = async (): Promise<void> => {
    const { url, payload, headers = {} } = bot.message(notice, webhook, secret);
    const secrets = [address, secret, url.password, ...url.pathname.split('/'), ...url.searchParams.values()];
    const service = { ...io, name, headers, secrets, answersText: busy === undefined };
    const { data } = await request(service, 'POST', url.href, payload);
    const said = shorten(redact(JSON.stringify(data), ...secrets), 400);
    if (receipt && String(data).trim() !== receipt) {
      throw new Error(`${name} answered ${said}, not "${receipt}". Check ${prefix}_URL.`);
    }
    const { code, errcode, StatusCode } = Object(data);
    const answer = code ?? errcode ?? StatusCode;
    if (busy === undefined || answer === 0) return;
    throw new Error(
      `${name} refused the message: ${said}. Check ${prefix}_SECRET, ` +
        `this machine's clock, and the bot's allowed addresses and keywords (every message starts with "Code review").`,
      { cause: answer },
    );
  };
  await pRetry(attempt, {
    ...BACKOFF,
    minTimeout: 1000,
    signal: io.signal,
    shouldRetry: ({ error }) => busy !== undefined && error.cause === busy,
  });
}
